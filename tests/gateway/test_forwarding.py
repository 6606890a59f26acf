import pytest

from gateway.forwarding import carried_on, client_behind, says_https
from gateway.networks import Networks


@pytest.mark.parametrize(
    ("chain", "client"),
    [
        ("192.0.2.1, 192.0.2.2 ,10.0.0.2", "192.0.2.2"),
        ("192.0.2.1\r\nx-forwarded-for:10.0.0.2:80", "192.0.2.1"),
        ("10.0.0.3, 10.0.0.2", "10.0.0.3"),
        ("192.0.2.1:80", "192.0.2.1"),
        ("[2001:db8::1]:80", "2001:db8::1"),
        ("2001:db8::1", "2001:db8::1"),
        ("192.0.2.1,", ""),
        ("192.0.2.1\r\nX-Forwarded-For:", ""),
        ("192.0.2.1\r\nX_Forwarded_For: 192.0.2.2", "192.0.2.1"),
        ("192.0.2.1, fe80::1%" + "x" * 64, ""),
    ],
)
def test_the_client_is_the_last_hop_that_is_no_trusted_proxy(chain, client):
    claimed = f"X-Forwarded-For: {chain}\r\n".encode()
    assert client_behind(claimed, Networks(["10.0.0.0/8"]).cover) == client.encode()


@pytest.mark.parametrize(
    ("schemes", "secure"), [(b"http, HTTPS ", True), (b"https, http", False), (b"https,", False)]
)
def test_only_the_last_proxys_word_on_the_scheme_counts(schemes, secure):
    assert says_https(b"X-Forwarded-Proto: %s\r\n" % schemes) == secure
    assert not says_https(b"X-Forwarded-Host: %s\r\n" % schemes)


def carried(*lines):
    claimed = b"".join(line + b"\r\n" for line in lines)
    return carried_on(claimed, b"10.0.0.1", b"http", b"a.test").split(b"\r\n")


def test_the_proxy_joins_the_chain_and_what_it_left_out_is_filled_in():
    assert carried(b"x-forwarded-for: a, b", b"X-Forwarded-For:", b"X-Forwarded-For:c ") == [
        b"X-Forwarded-For: a, b, c, 10.0.0.1",
        b"X-Forwarded-Proto: http",
        b"X-Forwarded-Host: a.test",
        b"",
    ]


def test_what_the_proxy_said_stands():
    said = [b"x-forwarded-proto: https", b"X-Forwarded-Host: b", b"Forwarded: for=c"]
    assert carried(*said) == [*said, b"X-Forwarded-For: 10.0.0.1", b""]


def test_a_look_alike_with_underscores_is_dropped():
    assert carried(b"X_Forwarded_For: a", b"X-Forwarded_Proto: https") == carried()
