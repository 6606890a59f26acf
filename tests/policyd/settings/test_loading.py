from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from policyd.settings import (
    BadSettings,
    Busy,
    GatewaySettings,
    Hooks,
    Idle,
    Ignore,
    Limits,
    Ready,
    ServiceSettings,
    load,
)


def test_a_file_need_name_no_service(read):
    assert read("# None yet.").services == {}


def test_a_problem_is_one_line_with_file_line_key_value_and_mend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("wakegate.toml")
    path.write_text('[services.blog]\ncommand = ["sh"]\n[services.blog.idle]\nwake_seconds = 121')
    with pytest.raises(BadSettings) as caught:
        load(path)
    assert str(caught.value) == (
        "wakegate.toml:4: services.blog.idle.wake_seconds: found 121;"
        " allowed 1 to 120 (raise limits.max_wake_seconds for more)"
    )


def test_every_error_comes_in_one_go_in_the_order_of_the_file(problems):
    found = problems(
        """
        [services.a]
        command = ["sh"]
        hosts = "a.example"
        [services."b!"]
        command = "sh"
        hosts = [
            "not a host",
            "a.example",
        ]
        port = 8080
        directory = "nowhere"
        idle = { enabled = true, max_requests = 0, wake_seconds = 121, stateful = true }
        [gateway]
        workers = 0
    """,
        check_host=True,
    )
    assert [(problem.line, problem.key.removeprefix('services."b!"')) for problem in found] == [
        (4, ""),
        (5, ".command"),
        (7, ".hosts"),
        (8, ".hosts"),
        (10, ".port"),
        (11, ".directory"),
        (12, ".idle.max_requests"),
        (12, ".idle.wake_seconds"),
        (12, ".idle.no_background_work"),
        (14, "gateway.workers"),
    ]


@pytest.mark.parametrize(
    ("key", "keys"),
    [
        ("comand", ("", 'comand = ["sh"]')),
        ("upstream", ("", "upstream = 80")),
        ("hosts", ('hosts = "a b"\npaths = "/a"',)),
        ("idle.stateful", ("idle = { enabled = true, no_background_work = true, stateful = 1 }",)),
        ("stateful", ("idle = { enabled = true, no_background_work = true }\nstateful = true",)),
        ("limits.max_wake_seconds", ('idle.wake_seconds = 500\n[limits]\nmax_wake_seconds = "x"',)),
        ("gateway.http", ("port = 8080\n[gateway]\nhttp = 80",)),
        ("paths", ('hosts = "*"\npaths = "/a/*"\n[services.b]\ncommand = ["sh"]\nhosts = "*"',)),
    ],
)
def test_one_mistake_is_one_problem(refusal, key, keys):
    assert refusal(*keys).startswith(f"{key}: ")


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ("idle.idle_secnds = 90", "did you mean idle_seconds?"),
        ('Hosts = "*"', "did you mean hosts?"),
        ("idle_seconds = 90", "did you mean idle_seconds in [services.app.idle]?"),
        ("idle.drain_seconds = 1", "did you mean drain_seconds in [services.app]?"),
        ("[gateway]\ndrain-seconds = 1", "did you mean drain_seconds?"),
        ("min_idle_seconds = 1", "did you mean min_idle_seconds in [limits]?"),
        ('[gateway]\nlisten = ":80"', "in [services.NAME]? Allowed here: http, https, metrics"),
        ("[service.other]", "did you mean services?"),
        ('path = "/a"', "did you mean paths?"),
        ('idle.user_agent = "a"', "did you mean user_agent in [services.app.idle.ignore]?"),
        ('idle.ignore = [{ path = "/" }, { useragent = "a" }]', "did you mean user_agent?"),
        ('idle.ignore = { paht = "/" }', "did you mean path?"),
        ("idle.busy.cpu_milicores = 5", "did you mean cpu_millicores?"),
        ("idle.busy.cpu = 10", "did you mean cpu_millicores?"),
        ("[docker]\ndiscovery = true", "did you mean discover?"),
        ("discover = true", "did you mean discover in [docker]?"),
        ("ready.zzz = 1", "allowed http, tcp, grpc, command, timeout"),
    ],
)
def test_an_unknown_key_gets_the_nearest_name(refusal, keys, hint):
    assert hint in refusal(keys)


@pytest.mark.parametrize("keys", ["[gateway]\ncompress = true", "idle_timeout = 5", 'domain = "a"'])
def test_a_far_fetched_name_is_not_suggested(refusal, keys):
    assert "unknown key; allowed " in refusal(keys)


def test_a_list_of_services_is_shown_the_named_table(problems):
    (problem,) = problems('[[services]]\nname = "blog"')
    assert "write [services.NAME]" in problem.message


@pytest.mark.parametrize("word", ["$PORT", "${PORT}"])
def test_a_port_that_only_a_shell_would_expand_is_refused(refusal, service, word):
    said = f'command: found "{word}"; there is no shell to expand it; write "{{port}}"'
    assert refusal("", f'command = ["sh", "{word}"]') == said
    assert refusal(f'ready.command = ["sh", "{word}"]') == f"ready.{said}"
    assert service("", f'command = ["sh", "-c", "serve {word}"]').command[2] == f"serve {word}"


def test_a_value_in_place_of_a_table_is_shown_the_table(refusal, problems):
    assert "allowed a table with the keys enabled, idle_seconds" in refusal('idle = "5m"')
    (problem,) = problems('[services]\ncommand = ["sh"]')
    assert "[services.blog]" in problem.message


def test_the_users_text_cannot_steer_the_terminal_or_fill_it(problems):
    (problem,) = problems(r'gateway.http = "\u001b[2J\n\u009b\u2028' + "x" * 9000 + '"')
    assert str(problem).isprintable()
    assert len(problem.message) < 200


def test_paths_start_at_the_files_folder_however_it_is_named(tmp_path, monkeypatch, service):
    (tmp_path / "site").mkdir()
    assert service("").directory == tmp_path
    app = service('directory = "site"')
    assert app.directory == tmp_path / "site"
    monkeypatch.chdir(tmp_path / "site")
    assert load(Path("../wakegate.toml")).services["app"] == app


def test_a_link_in_directory_is_left_for_each_start_to_follow(tmp_path, service):
    (tmp_path / "current").symlink_to("/")
    assert service('directory = "current"').directory == tmp_path / "current"


words = ["", "sh", "tcp", "worker", "*", "/", ":81", "[::1]:81", "5m", "\0", "\x1b", "é" * 300]
anything = st.recursive(
    st.sampled_from(words) | st.integers(-1, 90) | st.booleans() | st.floats() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(words), inner),
    max_leaves=3,
)


def table(model):
    return st.dictionaries(st.sampled_from([*model.model_fields, "other"]), anything, max_size=5)


def nested(model, **tables):
    inner = st.fixed_dictionaries({}, optional=tables)
    return st.builds(lambda tables, keys: tables | keys, inner, table(model))


idles = nested(Idle, busy=table(Busy), ignore=table(Ignore) | st.lists(table(Ignore), max_size=2))
services = nested(ServiceSettings, idle=idles, ready=table(Ready), hooks=table(Hooks))
documents = st.fixed_dictionaries(
    {
        "gateway": table(GatewaySettings) | anything,
        "limits": table(Limits),
        "services": st.dictionaries(st.sampled_from(["a", "command", "env"]), services) | anything,
    }
)


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(document=documents)
def test_any_toml_gives_settings_or_placed_problems(read, document):
    text = tomli_w.dumps(document)
    try:
        read(text.encode(), check_host=True)
    except BadSettings as bad:
        assert all(1 <= problem.line <= text.count("\n") for problem in bad.problems)
        assert len(str(bad).splitlines()) == len(bad.problems) > 0


def test_a_status_hook_is_told_to_be_called_running(refusal):
    hooks = 'hooks = { start = ["true"], stop = ["true"], status = ["true"] }'
    assert "did you mean running?" in refusal(hooks, 'upstream = "127.0.0.1:81"')
