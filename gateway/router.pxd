# Every request is routed, so router.py is compiled, with these types.

cimport cython

from gateway.host_table cimport HostTable


@cython.final
cdef class Router:
    cdef HostTable _mounts
    cdef dict _parents

    @cython.locals(name=bytes, prefix=bytes)
    cpdef find(self, bytes host, bytes target)


cdef bytes _wider(bytes host)
