from protocols.message cimport Framing


cdef enum Stage:
    DONE
    PAYLOAD
    CHUNK_SIZE
    CHUNK_END
    TRAILERS


cdef class BodyReader:
    cdef Framing framing
    cdef Stage stage
    cdef long long remaining
    cdef Py_ssize_t seen
    cdef bint lenient
    cdef readonly bint was_payload
    cdef readonly bytes trailers

    cpdef int begin(self, Framing framing, long long length, bint lenient) except -1
    cpdef bint done(self) noexcept
    cdef long long payload_ahead(self) noexcept
    cpdef Py_ssize_t step(self, const char* data, Py_ssize_t size) except -1
    cdef Py_ssize_t _chunk_size(self, const char* data, Py_ssize_t size) except -1
    cdef Py_ssize_t _trailers(self, const char* data, Py_ssize_t size) except -1
