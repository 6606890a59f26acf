"""The monotonic clock, in seconds, with no Python object."""

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec


cdef inline double monotonic() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cdef inline void nap_until(double time) noexcept nogil:
    """For under a second. A signal ends it early."""
    cdef timespec rest = timespec(0, <long>(max(0.0, time - monotonic()) * 1e9))
    if rest.tv_nsec:
        nanosleep(&rest, NULL)
