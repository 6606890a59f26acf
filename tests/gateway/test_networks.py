from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from gateway.networks import Networks, packed_address

PIECES = ["1", "01", "255", "256", "1.2.3.4", "ffff", "12345", ".", ":", "::", "%", "/", " ", "\0"]
NEAR_ADDRESSES = st.lists(st.sampled_from([*PIECES, "::ffff:"]), max_size=6).map("".join)


def parsed(text):
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@pytest.mark.parametrize(
    ("host", "covered"),
    [
        (b"10.1.2.3", True),
        (b"::ffff:10.1.2.3", True),
        (b"11.0.0.1", False),
        (b"fd00::1%eth0", True),
        (b"fe80::1%eth0", False),
        (b"a00::", False),
        (b"253.0.0.0", False),
        (b"10.1.2.3\0", False),
        (b"10.1.2.3%eth0", False),
        (b"", False),
    ],
)
def test_a_host_is_covered_only_inside_a_listed_network_of_its_family(host, covered):
    assert Networks(["10.0.0.0/8", "fd00::/8"]).cover(host) == covered
    assert not Networks([]).cover(host)


@seed(1)
@settings(max_examples=500, database=None, deadline=None)
@given(NEAR_ADDRESSES | st.ip_addresses().map(str))
def test_an_address_is_read_as_the_standard_library_reads_it(text):
    address = parsed(text.replace("\0", "/"))  # Which takes anything else for a zone.
    assert packed_address(text.encode()) == (address and address.packed)


@pytest.mark.parametrize("text", ["192.0.2.64/27", "192.0.2.7", "2001:db8::100/121"])
def test_a_network_reaches_from_its_first_address_to_its_last(text):
    first, last = ip_network(text)[0], ip_network(text)[-1]
    hosts = [str(address).encode() for address in (first - 1, first, last, last + 1)]
    assert list(map(Networks([text]).cover, hosts)) == [False, True, True, False]
