from protocols.http1.syntax cimport Span
from protocols.message cimport Request, Response

cpdef Py_ssize_t head_size(const char* data, Py_ssize_t size, Py_ssize_t seen) noexcept
cpdef int check_opening(const char* data, Py_ssize_t size, Py_ssize_t seen) except -1
cpdef Request parse_request(const char* data, Py_ssize_t size)
cpdef Response parse_response(const char* data, Py_ssize_t size, bint to_head)
cdef Request make_request(bytes method, bytes target, bytes authority, Span fields)
