from protocols.buffer cimport Buffer
from protocols.message cimport Framing, Request, Response

cdef int write_request(Buffer* out, Request request, Framing framing) except -1
cdef int write_response(Buffer* out, Response response, Framing framing, bytes own_fields) except -1
cdef int write_chunk(Buffer* out, const char* data, Py_ssize_t size) except -1
cdef int write_last_chunk(Buffer* out, bytes trailers) except -1
cdef int put_number(Buffer* out, unsigned long long number, int base) except -1
