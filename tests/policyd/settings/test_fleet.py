import socket

import pytest

API = '[api]\nlisten = "127.0.0.1:7443"\n'
YELLOWDOG = f'{API}[fleet]\nprovider = "yellowdog"\n'


@pytest.fixture
def environment(monkeypatch):
    def put(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"WAKEGATE_FLEET_{name}", value)

    return put


def test_the_defaults_buy_nothing(read):
    fleet = read("[services]").fleet
    assert (fleet.provider, fleet.floor, fleet.max, fleet.headroom) == (None, 0, 0, 0)
    assert (fleet.slots_per_host, fleet.max_concurrent_provisions) == (20, 1)
    assert (fleet.idle_timeout, fleet.hard_idle_timeout) == (600, 4 * 3600)
    assert (fleet.reconcile_interval, fleet.max_provisioning_age) == (30, 1800)


def test_the_environment_wins_unless_it_is_empty(read, environment):
    environment(MAX="9", IDLE_TIMEOUT="1h", FLOOR="", LAUNCH="sh -c 'a b'", REGISTRY="5000")
    fleet = read("[fleet]\nfloor = 4\nmax = 2").fleet
    assert (fleet.floor, fleet.max, fleet.idle_timeout) == (4, 9, 3600)
    assert (fleet.launch, fleet.registry) == (("sh", "-c", "a b"), "5000")


def test_a_providers_keys_may_be_split_between_the_file_and_the_environment(read, environment):
    environment(YELLOWDOG_KEY="123", YELLOWDOG_SECRET="hunter2", PLUGIN_ZONE="b")
    environment(EC2_INSTANCE_TYPES="m7i.large, m6i.large", PLUGIN_N="")
    fleet = read(f'{YELLOWDOG}yellowdog.namespace = "web"\nplugin = {{ zone = "a", n = 1 }}').fleet
    assert fleet.yellowdog.secret.get_secret_value() == "hunter2"
    assert fleet.ec2.instance_types == ("m7i.large", "m6i.large")
    assert fleet.plugin == {"zone": "b", "n": 1}
    assert "hunter2" not in repr(fleet)


def test_the_environment_may_come_from_a_file_with_quotes_and_crlf(read, environment):
    environment(MAX='"9"\r', YELLOWDOG_SECRET="\ufeff'hunter2'", PLUGIN_ZONE="b\r")
    environment(LAUNCH='"/opt/my app/join"\r')
    fleet = read("[fleet]").fleet
    assert (fleet.max, fleet.plugin, fleet.launch) == (9, {"zone": "b"}, ("/opt/my app/join",))
    assert fleet.yellowdog.secret.get_secret_value() == "hunter2"


def test_a_half_configured_provider_names_every_missing_key(problems):
    (problem,) = problems(f'{YELLOWDOG}yellowdog.key = "id"')
    assert "yellowdog.secret" in problem.message and "yellowdog.namespace" in problem.message


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"MAX": "many"}, 'found "many" in WAKEGATE_FLEET_MAX; allowed a whole number'),
        ({"MAX": "1"}, "found 1 in WAKEGATE_FLEET_MAX; allowed 0, or at least the floor"),
        ({"FLOR": "1"}, "did you mean WAKEGATE_FLEET_FLOOR?"),
        ({"LAUNCH": "sh -c 'a"}, "with every quote closed"),
        ({"YELLOWDOG_SECRET": "hunter2 x"}, "found text in WAKEGATE_FLEET_YELLOWDOG_SECRET"),
        ({"JOIN_URL": "https://me:hunter2@a.test"}, "allowed an address"),
    ],
)
def test_a_bad_variable_is_named(problems, environment, variables, words):
    environment(**variables)
    (problem,) = problems("[fleet]\nfloor = 2")
    assert words in problem.message and "hunter2" not in problem.message


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("floor = 3\nmax = 2", "fleet.max: found 2; allowed 0, or at least the floor, which is 3"),
        ("flor = 3", "did you mean floor?"),
        ("reconcile_interval = 0", "allowed 0.1 to 3600 seconds"),
        ('deployment_tag = "My Tag"', "allowed up to 60 small letters"),
        ('join_url = "http://api.test"', "tokens would travel in the clear"),
        ('join_url = "https://api.test:x"', "allowed an address"),
        ('join_url = "https://[::1"', "allowed an address"),
        ('launch = "join"', "allowed a list"),
        ("launch = [1]", "allowed text"),
        ("yellowdog = 1", "allowed a table with the keys"),
        ('yellowdog.secret = "hunter2 x"', "allowed printable ASCII"),
        ('yellowdog.secrt = "hunter2"', "did you mean secret?"),
        ('provider = "nobody"\nlaunch = ["true"]', "there is no provider 'nobody'"),
    ],
)
def test_a_bad_key_is_refused_once_and_no_secret_is_shown(problems, keys, words):
    (problem,) = problems(f"[fleet]\n{keys}")
    assert words in str(problem) and "hunter2" not in str(problem)


def test_a_host_that_is_to_join_needs_somewhere_to_report(problems, environment):
    environment(YELLOWDOG_KEY="k", YELLOWDOG_SECRET="s", YELLOWDOG_NAMESPACE="n")
    (problem,) = problems('[fleet]\nprovider = "yellowdog"')
    assert problem.key == "fleet.join_url" and "add api.listen" in problem.message


TLS = 'tls = { cert = "c", key = "k" }'


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("", ""),
        (API, "http://127.0.0.1:7443"),
        (f'[api]\nlisten = ["127.0.0.1:1", "[fd00::1]:2"]\n{TLS}', "https://[fd00::1]:2"),
        (f'[api]\nlisten = "0.0.0.0:2"\n{TLS}', f"https://{socket.gethostname()}:2"),
        (f'{API}[fleet]\njoin_url = "https://proxy.test/"', "https://proxy.test"),
    ],
    ids=["none", "loopback", "outward", "everywhere", "given"],
)
def test_hosts_report_to_the_apis_address_by_default(read, text, url):
    assert read(text + "\n[services]").join_url == url
