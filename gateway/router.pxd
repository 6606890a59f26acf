# Every request is routed, so router.py is compiled, with these types.

cimport cython


@cython.final
cdef class Router:
    cdef dict _mounts, _parents

    @cython.locals(name=bytes, prefix=bytes)
    cpdef find(self, bytes host, bytes target)


cdef bytes _wider(bytes host)
