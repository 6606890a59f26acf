"""Reads IP addresses and finds them in networks. `ipaddress` is too slow for each request."""

cimport cython
from libc.string cimport memchr, memcmp, memcpy

from ipaddress import ip_network


cdef extern from "<arpa/inet.h>":
    enum:
        AF_INET, AF_INET6

    int inet_pton(int family, const char* text, void* packed)


cdef bytes MAPPED = b"\0" * 10 + b"\xff\xff"


def packed_address(bytes host not None):
    cdef char[16] packed
    cdef int size = pack(host, packed)
    return packed[:size] if size else None


@cython.final
cdef class Networks:
    cdef list ranges  # The first address of each, and then its last.

    def __init__(self, networks):
        self.ranges = [each[0].packed + each[-1].packed for each in map(ip_network, networks)]

    def cover(self, bytes host not None):
        cdef char[16] packed
        cdef bytes ends
        cdef const char* first
        cdef int size = pack(host, packed) if self.ranges else 0
        for ends in self.ranges:
            if len(ends) == 2 * size:
                first = ends
                if memcmp(first, packed, size) <= 0 <= memcmp(first + size, packed, size):
                    return True
        return False


cdef int pack(bytes host, char* packed) except -1:
    """Gives the size, which is 0 for what is no address."""
    cdef bytes address = host
    if memchr(<const char*>host, 0, len(host)):
        return 0
    if inet_pton(AF_INET, host, packed) == 1:
        return 4
    if c'%' in host:
        address, _, zone = host.partition(b"%")
        if not zone or b"%" in zone or b"/" in zone:
            return 0
    if inet_pton(AF_INET6, address, packed) != 1:
        return 0
    if memcmp(packed, <const char*>MAPPED, len(MAPPED)):
        return 16
    memcpy(packed, packed + len(MAPPED), 4)
    return 4
