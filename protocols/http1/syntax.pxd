# The character classes of RFC 9110, section 5.

from libc.string cimport memchr


cdef struct Span:
    const char* start
    const char* end


cdef inline Py_ssize_t width(Span span) noexcept:
    return span.end - span.start


cdef inline Span span_of(bytes text) except *:
    return Span(text, <const char*>text + len(text))


cdef inline bytes as_bytes(Span span):
    return span.start[:width(span)]


cdef inline bint is_blank(char c) noexcept:
    return c == c' ' or c == c'\t'


cdef inline bint is_digit(char c) noexcept:
    return c'0' <= c <= c'9'


cdef inline char lower(char c) noexcept:
    return c | 0x20 if c'A' <= c <= c'Z' else c


cdef inline bint is_token(unsigned char c) noexcept:
    # One bit for each of !#$%&'*+-.^_`|~, the digits and the letters.
    cdef unsigned long long bits = 0x03FF6CFA00000000ULL if c < 64 else 0x57FFFFFFC7FFFFFEULL
    return c < 128 and (bits >> (c & 63)) & 1


cdef inline const char* skip_token(const char* at, const char* end) noexcept:
    while at < end and is_token(at[0]):
        at += 1
    return at


cdef inline bint is_text(Span span) noexcept:
    """No control character but a tab. It has no early exit, so that the compiler vectorises it."""
    cdef unsigned char c, bad = 0
    cdef Py_ssize_t i
    for i in range(width(span)):
        c = span.start[i]
        bad |= ((c < 0x20) & (c != 9)) | (c == 0x7F)
    return not bad


cdef inline Span trimmed(Span span) noexcept:
    while span.start < span.end and is_blank(span.start[0]):
        span.start += 1
    while span.start < span.end and is_blank(span.end[-1]):
        span.end -= 1
    return span


cdef inline bint spells(Span span, bytes lowered) noexcept:
    cdef Py_ssize_t i
    if width(span) != len(lowered):
        return False
    for i in range(width(span)):
        if lower(span.start[i]) != (<const char*>lowered)[i]:
            return False
    return True


cdef inline Span take_until(Span* rest, char separator) noexcept:
    """Cuts off what comes before the separator, or all if there is none."""
    cdef const char* found = <const char*>memchr(rest.start, separator, width(rest[0]))
    cdef Span taken = rest[0]
    if found == NULL:
        rest.start = rest.end
    else:
        taken.end, rest.start = found, found + 1
    return taken
