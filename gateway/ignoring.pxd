# Every request of a service with rules is held against them, so ignoring.py is compiled.

cimport cython


@cython.final
cdef class Pattern:
    cdef bytes _first, _last
    cdef list _middle

    @cython.locals(at=Py_ssize_t, end=Py_ssize_t)
    cpdef bint matches(self, bytes text) except -1


@cython.final
cdef class Rule:
    cdef object _ignore, _networks
    cdef set _methods
    cdef tuple _paths
    cdef Pattern _agent

    @cython.locals(pattern=Pattern)
    cdef bint covers(self, request, bytes path) except -1
    cdef bint covers_source(self, bytes client) except -1


@cython.locals(rule=Rule)
cpdef first_match(tuple rules, request, bytes target, bytes client)
