"""Reads IP addresses and finds them in networks. `ipaddress` is too slow for each request."""

cimport cython
from libc.string cimport memchr, memcmp

from ipaddress import ip_network


cdef extern from "<arpa/inet.h>":
    enum:
        AF_INET, AF_INET6

    int inet_pton(int family, const char* text, void* packed)


cdef bytes MAPPED = b"\0" * 10 + b"\xff\xff"


cpdef bytes packed_address(bytes host):
    cdef char[16] packed
    cdef bytes address = host
    if memchr(<const char*>host, 0, len(host)):
        return None
    if inet_pton(AF_INET, host, packed) == 1:
        return packed[:4]
    if c'%' in host:
        address, _, zone = host.partition(b"%")
        if not zone or b"%" in zone or b"/" in zone:
            return None
    if inet_pton(AF_INET6, address, packed) != 1:
        return None
    return packed[:16] if memcmp(packed, <const char*>MAPPED, 12) else packed[12:16]


@cython.final
cdef class Networks:
    cdef list ranges

    def __init__(self, networks):
        self.ranges = [(each[0].packed, each[-1].packed) for each in map(ip_network, networks)]

    def cover(self, bytes host not None):
        cdef bytes first, last, address = packed_address(host) if self.ranges else None
        if address is not None:
            for first, last in self.ranges:
                if len(first) == len(address) and lies_between(address, first, last):
                    return True
        return False


cdef inline bint lies_between(bytes address, const char* first, const char* last) except -1:
    cdef const char* it = address
    return memcmp(first, it, len(address)) <= 0 <= memcmp(last, it, len(address))
