from gateway.wire cimport Wire


cdef Py_ssize_t splice(Wire source, Wire sink, long long ahead) except -1
