# Every request of a private service meets its guard, so guard.py is compiled.

cimport cython


@cython.final
cdef class Guard:
    cdef readonly object untrusted_proxy
    cdef object _networks, _names, _ca, _services, _addresses_of

    cdef bint _allows(self, bytes host) except -1
