import pytest

DIRECT = 'direct = true\nprotocol = "tcp"\nlisten = ":5432"\n'
CONTAINER = 'container = "db"\nport = 5432'
TLS = 'tls = { cert = "a", key = "b" }\n'
PROXIED = '[gateway]\ntrusted_proxies = "10.0.0.1"\nproxy_protocol = '


@pytest.mark.parametrize(
    "keys",
    [
        (DIRECT, CONTAINER),
        (DIRECT, 'upstream = ["10.0.0.5:5432", "db.example.com:5432"]'),
        (DIRECT + 'access.allow = ["10.0.0.0/8", "service:app"]', CONTAINER),
        (
            DIRECT + "idle = { enabled = true, no_background_work = true, stateful = true }",
            CONTAINER,
        ),
        (DIRECT + PROXIED + '"127.0.0.1:8080"', CONTAINER),
    ],
)
def test_a_plain_tcp_service_with_a_routable_copy_may_be_direct(service, keys):
    assert service(*keys).direct


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (('direct = true\nlisten = ":81"', CONTAINER), 'set protocol = "tcp"'),
        (('direct = true\nprotocol = "tcp"', CONTAINER), "add listen"),
        (('direct = true\nkind = "worker"',), "a worker takes no traffic"),
        ((DIRECT,), "a command listens on loopback"),
        ((DIRECT, 'upstream = ["10.0.0.5:1", "127.0.0.2:1"]'), "than 127.0.0.2:1"),
        ((DIRECT, 'upstream = "localhost:1"'), "no route leads to loopback"),
        ((DIRECT, 'upstream = "[::1]:1"'), "no route leads to loopback"),
        ((DIRECT + TLS, CONTAINER), "tls needs the gateway"),
        ((DIRECT + TLS + 'access = { allow = "cert:a", ca = "c" }', CONTAINER), "a cert: rule"),
        ((DIRECT + 'proxy_protocol = "v2"', CONTAINER), "proxy_protocol needs the gateway"),
        ((DIRECT + "max_concurrency = 5", CONTAINER), "max_concurrency needs the gateway"),
        ((DIRECT + PROXIED + "true", CONTAINER), "gateway.proxy_protocol on its port"),
        ((DIRECT + PROXIED + '":5432"', CONTAINER), "gateway.proxy_protocol on its port"),
    ],
)
def test_any_other_is_told_what_stands_in_the_way(refusal, keys, cause):
    said = refusal(*keys)
    assert said.startswith("direct: found true; ")
    assert cause in said
