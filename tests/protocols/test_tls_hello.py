import random
import ssl
from contextlib import suppress

import pytest

from protocols.message import Malformed
from protocols.tls_hello import MAX_BYTES, MAX_RECORDS, NotTls, server_name
from tests.protocols.hellos import hello, naming, padding, records, sized

VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]


def real_hello(name, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.maximum_version = False, version
    context.set_alpn_protocols(["h2", "http/1.1"])
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent := ssl.MemoryBIO(), False, name).do_handshake()
    return sent.read()


INVALID = {
    "a server's hello": records(b"\x02" + hello()[1:]),
    "an alert in between": records(hello()[:9]) + b"\x15\x03\x01\x00\x02\x01\x00",
    "an empty hello": records(b"\x01\0\0\0"),
    "an extension that overruns": records(hello(naming(b"a.test")[:-1])),
    "a name of another kind": records(hello(naming(b"a.test", b"\x01"))),
    "an empty list of names": records(hello(b"\0\0" + sized(2, sized(2, b"")))),
    "a name that is too long": records(hello(naming(b"a" * 256))),
    "too many records": records(hello(padding(100)), *range(1, MAX_RECORDS + 1)),
    "empty records": records(b"") * MAX_RECORDS,
    "too many bytes": records(hello(padding(MAX_BYTES)), 16000, 32000)[:MAX_BYTES],
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("asked", "found"),
    [("a.test", b"a.test"), ("A.Test.", b"a.test"), (None, b""), ("192.0.2.1", b"")],
)
def test_a_real_hello_gives_its_name_once_it_is_whole(version, asked, found):
    data = real_hello(asked, version)
    assert all(server_name(data[:size]) is None for size in range(len(data)))
    assert server_name(data) == server_name(data + b"\x14\x03\x03\x00\x01\x01") == found


def test_a_hello_needs_no_extensions():
    assert server_name(records(hello())) == b""


def test_a_name_is_found_behind_a_large_extension():
    assert server_name(records(hello(padding(30_000) + naming(b"a.test")), 16384)) == b"a.test"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hello_may_be_spread_over_records_in_any_way(version):
    chance, message = random.Random(0), real_hello("a.test", version)[5:]
    for _ in range(300):
        cuts = chance.sample(range(1, len(message)), chance.randrange(MAX_RECORDS))
        data = records(message, *sorted(cuts))
        assert server_name(data) == b"a.test"
        assert server_name(data[: chance.randrange(len(data))]) is None


@pytest.mark.parametrize("data", [b"G", b"PROXY ", b"\x16\x02", b"\x80\x2e\x01", b"\x17\x03\x03"])
def test_another_protocol_is_told_by_its_first_bytes(data):
    with pytest.raises(NotTls):
        server_name(data)


@pytest.mark.parametrize("fault", INVALID)
def test_a_faulty_hello_is_refused(fault):
    with pytest.raises(Malformed) as refusal:
        server_name(INVALID[fault])
    assert not isinstance(refusal.value, NotTls)


def test_a_damaged_hello_raises_nothing_but_malformed():
    chance, outcomes = random.Random(0), set()
    hellos = [real_hello("a.test", version) for version in VERSIONS]
    for _ in range(10_000):
        data = bytearray(chance.choice(hellos))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
        try:
            outcomes.add(type(server_name(bytes(data))))
        except Malformed:
            outcomes.add(Malformed)
    assert outcomes == {bytes, type(None), Malformed}
