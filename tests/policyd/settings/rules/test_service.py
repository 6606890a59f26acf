import pytest

UPSTREAM = 'upstream = "10.0.0.5:80"'
SLEEP = "idle.enabled = true\nidle.no_background_work = true\n"


def test_a_service_has_exactly_one_of_command_and_upstream(refusal):
    assert refusal("", "").startswith("command: not set; add command")
    assert "either command or upstream" in refusal(UPSTREAM)


@pytest.mark.parametrize(
    "keys",
    [
        "env = { A = 1 }",
        'user = "nobody"',
        "port = 81",
        "copies = 1",
        "memory_mb = 64",
        "cpu_millicores = 100",
        'stop_signal = "INT"',
        "stop_seconds = 0",
        'directory = "/"',
    ],
)
def test_an_upstream_takes_no_key_of_a_process(refusal, keys):
    message = refusal(keys, UPSTREAM)
    assert message.startswith(keys.split()[0] + ":")
    assert "something else runs an upstream" in message


def test_an_upstream_may_be_probed_and_waited_for(service):
    app = service('ready.command = ["true"]\ndirectory = "/"\nidle.wake_seconds = 5', UPSTREAM)
    assert (app.ready.command, app.idle.wake_seconds) == (("true",), 5)


@pytest.mark.parametrize(
    "keys", ['hosts = "*"', 'listen = ":81"', "port = 81", 'ready.http = "/"', 'ready.grpc = ""']
)
def test_a_worker_takes_no_key_of_traffic(refusal, keys):
    message = refusal(f'kind = "worker"\n{keys}')
    assert message.startswith(keys.split()[0] + ":")
    assert "a worker takes no traffic" in message


def test_a_worker_may_have_a_command_probe(service):
    assert service('kind = "worker"\nready.command = ["true"]').ready.explicit


@pytest.mark.parametrize("keys", ['paths = "/a"', "strip_prefix = true"])
def test_tcp_has_no_paths(refusal, keys):
    assert "carries no HTTP" in refusal(f'protocol = "tcp"\nlisten = ":81"\n{keys}')


def test_paths_need_a_route_and_strip_prefix_needs_paths(refusal, service):
    assert "add hosts" in refusal('paths = "/a"')
    assert "add paths" in refusal('hosts = "*"\nstrip_prefix = true')
    assert service('listen = ":81"\npaths = "/a"\nstrip_prefix = true').strip_prefix


def test_there_is_at_most_one_probe(refusal, service):
    assert "remove this or ready.http" in refusal('ready = { http = "/", grpc = "" }')
    assert service('ready = { http = "/", tcp = false }').ready.http == "/"


@pytest.mark.parametrize(
    "keys", ["stateless = true", "idle.stateful = true", 'kind = "database"\nidle.stateful = true']
)
def test_a_service_that_confirms_it_is_safe_may_sleep(service, keys):
    assert service(SLEEP + keys).sleeps


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ((SLEEP,), "stateless: not set; sleep loses"),
        ((SLEEP + "stateless = false",), "stateless: found false; sleep loses"),
        (("stateless = true\nidle.enabled = true",), "idle.no_background_work: not set"),
        (("idle = { enabled = true, stateful = true }",), "idle.no_background_work: not set"),
        ((SLEEP + 'kind = "database"\nstateless = true',), "idle.stateful: not set"),
        (
            (SLEEP + 'kind = "worker"\nidle.stateful = true',),
            "idle.enabled: found true; no traffic",
        ),
        ((SLEEP + "stateless = true", UPSTREAM), "idle.enabled: found true; an upstream"),
    ],
)
def test_any_other_sleep_is_refused_with_the_reason(refusal, keys, start):
    assert refusal(*keys).startswith(start)


@pytest.mark.parametrize(
    ("keys", "ending"),
    [
        ("wake_seconds = 121", "allowed 1 to 120 (raise limits.max_wake_seconds for more)"),
        ("wake_seconds = 0", "allowed 1 to 120"),
        ('idle_seconds = "59s"', "allowed 60 to 86400 (lower limits.min_idle_seconds for less)"),
        ('idle_seconds = "2d"', "allowed 60 to 86400"),
    ],
)
def test_the_limits_bound_every_service(refusal, keys, ending):
    assert refusal(f"idle.{keys}").endswith(ending)


def test_the_operator_may_widen_the_limits(service):
    idle = service("""
        idle = { idle_seconds = 1, wake_seconds = "10m" }
        [limits]
        min_idle_seconds = 1
        max_wake_seconds = "10m"
    """).idle
    assert (idle.idle_seconds, idle.wake_seconds) == (1, 600)


def test_defaults_move_inside_the_limits(service):
    idle = service("[limits]\nmin_idle_seconds = 900\nmax_wake_seconds = 10").idle
    assert (idle.idle_seconds, idle.wake_seconds) == (900, 10)


@pytest.mark.parametrize("name", ["a/b", "..", "", "-a", "a b", "é", "a" * 64, r"a\n"])
def test_a_name_must_be_safe_in_a_path_a_url_and_a_command_line(problems, name):
    (problem,) = problems(f'services."{name}".command = ["sh"]')
    assert problem.message.startswith("bad name")


def test_a_name_may_have_63_letters_digits_dashes_and_underscores(read):
    name = "9a-B_".ljust(63, "x")
    assert list(read(f'services.{name}.command = ["sh"]').services) == [name]
