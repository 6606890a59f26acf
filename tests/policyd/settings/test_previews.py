import pytest

from policyd.certificates.sources import Sources
from policyd.certificates.vault import Vault
from policyd.settings import BadSettings, ServiceSettings
from policyd.settings.amending import amended, made
from policyd.settings.inheriting import INHERITED
from policyd.settings.loading import template_of
from policyd.settings.previews import could_meet, fits

HOST = 'previews.host = "{name}.blog.test"\n'
BLOG = f"port = 80\n{HOST}"
IMAGE = 'image = "blog"'
NEVER = {
    *("hosts", "paths", "strip_prefix", "listen", "direct", "kind", "stateless", "tier", "reserve"),
    *("command", "upstream", "unit", "unit_manager", "container", "image", "hooks", "directory"),
    *("env", "env_file", "volumes", "network", "depends_on", "release_command", "schedules"),
    *("copies", "scaling", "previews", "swarm_service"),
}


@pytest.fixture
def template(read):
    def template(keys, runtime=IMAGE, before=""):
        file = read(f"{before}\n[services.app]\n{runtime}\n{BLOG}{keys}")
        return template_of(file.services["app"], file)

    return template


def test_each_key_of_a_service_is_either_inherited_or_known_not_to_be():
    assert set(ServiceSettings.model_fields) - NEVER == INHERITED | {"user", "idle"}


def test_nothing_that_production_runs_with_reaches_a_preview(template, tmp_path):
    (tmp_path / "live.env").write_text("KEY=secret\n")
    production = """
        hosts = "blog.test"
        paths = "/blog"
        listen = ":7000"
        command = ["secret"]
        release_command = ["secret"]
        env = { A = "secret" }
        env_file = "live.env"
        volumes = "secret:/data"
        network = "secret"
        depends_on = "secret"
        reserve = true
        schedules = { cron = "0 0 * * *", command = ["secret"] }
        idle = { busy.command = ["secret"], awake_during = "02:00-03:00 UTC", mode = "freeze" }
    """
    made = template(production, before='[services.secret]\ncommand = ["sh"]')
    assert made == template("")
    assert made.takes_turns and made.tier == "preview"


def test_a_preview_inherits_what_it_is_reached_probed_and_bounded_by(template):
    keys = """
        ready.http = "/up"
        memory_mb = 64
        user = "app"
        plan = "pro"
        tls = { cert = "a.pem", key = "a.key" }
        access = { allow = ["cert:laptop"], ca = "ca.pem" }
        idle = { ignore.path = "/robots.txt", wake_seconds = 9 }
    """
    made = template(keys, before='gateway.https = ":8443"')
    assert (made.port, made.ready.http, made.memory_mb, made.plan) == (80, "/up", 64, "pro")
    assert (made.tls.cert.name, made.access.names, made.user) == ("a.pem", ("laptop",), "app")
    assert (made.idle.ignore[0].path, made.idle.wake_seconds) == ("/robots.txt", 9)
    own = 'previews.ready.tcp = true\npreviews.memory_mb = 8\npreviews.access.allow = "cert:ci"'
    made = template(keys + own, before='gateway.https = ":8443"')
    assert (made.ready.http, made.memory_mb, made.access.names) == (None, 8, ("ci",))
    assert made.client_ca.name == "ca.pem"


@pytest.mark.parametrize(
    "runtime", ['command = ["sh"]\nuser = "root"', 'unit = "blog"', 'container = "blog"']
)
def test_a_service_of_any_runtime_has_the_same_previews(template, runtime):
    assert template("", runtime) == template("")


def test_the_table_outlasts_a_change_through_the_api(read):
    file = read(f'[services.app]\n{IMAGE}\n{BLOG}previews.volumes = "./{{name}}:/data"')
    service = file.services["app"]
    assert amended(service, {"memory_mb": 64}, file).previews == service.previews


@pytest.mark.parametrize(
    "host", ["blog.test", "{name}", "a.{name}.test", "{name}{name}.test", "-{name}.a", "{name}.*"]
)
def test_a_host_needs_the_name_once_in_its_first_label(refusal, host):
    assert "once in its first label" in refusal(f'port = 80\npreviews.host = "{host}"')


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ("port = 80\npreviews = {}", "previews.host: not set; add the host of each"),
        (HOST, "previews.port: not set; add the port"),
        (f'kind = "worker"\n{HOST}', "previews: found a table; a worker"),
        (f"{BLOG}previews.ttls = 5", "previews.ttls: unknown key; did you mean ttl?"),
        (f"{BLOG}previews.copies = 2", "previews.copies: unknown key; allowed host, ttl"),
        (f"{BLOG}previews.idle.idle_secnds = 5", "did you mean idle_seconds?"),
        (f"{BLOG}previews.idle.ignore = [5]", "allowed a table with the keys path"),
        (f"{BLOG}previews.idle.idle_seconds = 5", "previews.idle.idle_seconds: found 5"),
        (f"{BLOG}previews.env.A = ['secret']", "previews.env.A: found a list;"),
        (f'{BLOG}previews.depends_on = "db"', 'previews.depends_on: found "db"; no such service'),
        (f'{BLOG}previews.depends_on = "app"', "cannot depend on its own production"),
        (f'{BLOG}previews.volumes = "{{name}}"', "previews.volumes: found"),
        (f"{BLOG}previews.resources.gpu = 1", "previews.resources.gpu: found 1; capacity"),
        (f'{BLOG}previews.access = {{ allow = [], ca = "a" }}', "share the service's access.ca"),
        (
            f'{BLOG}previews.schedules = {{ cron = "0 0 * * *", command = ["a"] }}',
            "previews.idle.enabled: found true; its schedules would not run",
        ),
    ],
)
def test_a_mistake_is_told_once_and_at_its_key(refusal, keys, told):
    assert told in refusal(keys)


def test_a_check_of_the_machine_covers_their_env_file_and_their_room(refusal, problems):
    told = refusal(f'{BLOG}previews.env_file = "none"', check_host=True)
    assert told.startswith('previews.env_file: found "none"; cannot read')
    text = f"capacity.memory_mb = 100\n[services.app]\n{IMAGE}\nmemory_mb = 60\n{BLOG}"
    (problem,) = problems(text, check_host=True)
    assert problem.key == "services.app.previews.memory_mb"


def test_an_acme_certificate_gets_a_wildcard_for_them_which_needs_the_hook(
    read, problems, tmp_path
):
    text = (
        f'gateway.https = ":443"\n[services.app]\n{IMAGE}\nhosts = "a.test"\ntls = "acme"\n{BLOG}'
    )
    (problem,) = problems(text)
    assert "set acme.dns_hook" in problem.message
    sources = Sources().renewed(read(f'acme.dns_hook = ["sh"]\n{text}'), Vault(tmp_path))
    assert [subject.names for subject in sources.renewals] == [("*.blog.test", "a.test")]


def test_a_table_from_the_api_is_checked_alike(read):
    with pytest.raises(BadSettings, match=r"previews\.idle\.wake_seconds"):
        made(
            {"port": 80, "previews": {"host": "{name}.a", "idle": {"wake_seconds": 0}}},
            read("[services]"),
        )


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        ("{name}.a.test", "pr-{name}.a.test", "pr-1.a.test"),
        ("blog-{name}.test", "{name}-shop.test", "blog-x-shop.test"),
        ("blog-{name}.test", "shop-{name}.test", None),
        ("{name}-blog.test", "{name}-shop.test", None),
        ("{name}.test", "{name}.a.test", None),
    ],
)
def test_no_host_may_fit_the_patterns_of_two_projects(problems, one, other, shared):
    assert could_meet(one, other) == could_meet(other, one) == bool(shared)
    if shared:
        assert fits(one, shared) and fits(other, shared)
        tables = enumerate((one, other))
        text = "".join(
            f'[services.s{n}]\n{IMAGE}\nport = 1\npreviews.host = "{h}"\n' for n, h in tables
        )
        (problem,) = problems(text)
        assert problem.key == "services.s1.previews.host"


def test_a_previews_name_alone_cannot_name_a_volume(template):
    with pytest.raises(BadSettings, match="whoever names a preview would pick the volume"):
        template('previews.volumes = "{name}:/data"')
