import pytest


def pair(one, other):
    return f'[services.a]\ncommand = ["sh"]\n{one}\n[services.b]\ncommand = ["sh"]\n{other}\n'


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('hosts = "x.example"', 'hosts = "X.example."'),
        ('hosts = "*"', 'hosts = "*"\npaths = "/"'),
        ('hosts = "*"\npaths = "/é/"', 'hosts = "*"\npaths = ["/b", "/%c3%a9"]'),
        ('listen = "localhost:81"', 'listen = "127.0.0.1:81"'),
        ('listen = ":81"', 'listen = "[::1]:81"'),
        ('listen = "10.0.0.5:81"', 'listen = "0.0.0.0:81"'),
        ('listen = "[::]:81"', 'listen = "[::1]:81"'),
        ('listen = ":81"', "port = 81"),
        ("port = 81", "port = 81"),
    ],
)
def test_a_route_or_port_has_one_owner(problems, one, other):
    (problem,) = problems(pair(one, other))
    assert problem.key.startswith("services.b.")
    assert "services.a" in problem.message


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('hosts = "x.example"', 'hosts = "*.x.example"'),
        ('hosts = "*"', 'hosts = "*"\npaths = "/api"'),
        ('listen = "0.0.0.0:81"', 'listen = "[::]:81"'),
        ('listen = "127.0.0.1:81"', 'listen = "127.0.0.2:81"'),
        ('listen = "10.0.0.5:81"', "port = 81"),
    ],
)
def test_what_can_be_told_apart_is_no_conflict(read, one, other):
    assert list(read(pair(one, other)).services) == ["a", "b"]


@pytest.mark.parametrize("keys", ['listen = ":8080"', "port = 8080"])
def test_the_default_shared_port_is_taken(refusal, keys):
    assert "gateway.http already takes 127.0.0.1:8080" in refusal(keys)


def test_a_copy_cannot_listen_where_its_own_route_does(refusal):
    assert "services.app.listen already takes" in refusal('listen = "localhost:81"\nport = 81')


def test_the_shared_ports_may_not_overlap_each_other(problems):
    (problem,) = problems('gateway.http = [\n":80",\n"127.0.0.1:80"]')
    assert (problem.line, problem.key) == (3, "gateway.http")


def test_hosts_need_a_shared_port(refusal):
    assert "gateway.http is empty" in refusal('hosts = "*"\n[gateway]\nhttp = []')


@pytest.mark.parametrize("upstream", ["127.0.0.1:8080", "localhost:8080", "127.0.0.9:81"])
def test_an_upstream_is_not_the_gateway_itself(refusal, upstream):
    assert "the gateway itself" in refusal('listen = ":81"', f'upstream = "{upstream}"')


@pytest.mark.parametrize("host", ["10.0.0.5", "db.example"])
def test_an_upstream_may_have_the_same_port_on_another_machine(service, host):
    assert service('listen = ":81"', f'upstream = "{host}:81"').upstream == ((host, 81),)
