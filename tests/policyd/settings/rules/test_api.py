import pytest

TLS = 'tls = { cert = "a.pem", key = "a.key" }'


@pytest.mark.parametrize(
    "keys", ['listen = ["localhost:81", "[::1]:81"]', f'listen = ":81"\n{TLS}']
)
def test_the_api_may_listen_on_loopback_or_with_tls(read, keys):
    assert read(f"[api]\n{keys}").api.listen


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('listen = ["127.0.0.1:81", "10.0.0.1:82"]', "api.tls: not set; tokens would reach 10.0"),
        ('listen = ":81"', "api.tls: not set"),
        ('listen = "0.0.0.0:81"', "api.tls: not set"),
        ('listen = "[::]:81"', "api.tls: not set"),
        ('listen = ":81"\ntls.cert = "a"', "api.tls.key: not set; add the path"),
        ('listen = ":81"\ntls = { cert = "a", kee = "b", key = "b" }', "api.tls.kee: unknown key"),
        ('listen = ":81"\ntls = { crt = "a", key = "b" }', "did you mean cert?"),
        ('listen = ":81"\ntls = "acme"', "allowed a table with the keys cert, key"),
        (f'lisen = ":81"\n{TLS}', "api.lisen: unknown key; did you mean listen?"),
        (TLS, "api.tls: found a table; api.sock has no TLS"),
        ('listen = "127.0.0.1:8080"', "gateway.http already takes"),
        ('listen = "127.0.0.1:81"\n[services.a]\ncommand = ["a"]\nport = 81', "api.listen already"),
    ],
)
def test_one_mistake_in_the_api_is_one_problem(refusal, keys, said):
    assert said in refusal(f"[api]\n{keys}")


def test_its_certificate_is_looked_for(refusal):
    assert refusal(f'[api]\nlisten = ":81"\n{TLS}', check_host=True).startswith("api.tls.cert: ")


def test_a_service_may_lead_to_it(service):
    assert service('[api]\nlisten = "127.0.0.1:81"', 'upstream = "127.0.0.1:81"').upstream
