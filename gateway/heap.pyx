"""Keeps the C library from handing memory back that the next turn will want again."""

cdef extern from *:
    """
    #include <malloc.h>
    #ifndef M_TRIM_THRESHOLD  /* Only glibc has these settings. */
    #define mallopt(setting, value) 0
    #endif
    """
    enum:
        M_MMAP_THRESHOLD, M_TRIM_THRESHOLD

    int mallopt(int setting, int value)


cdef enum:
    LARGEST_BUFFER_BYTES = 1 << 20
    MOST_SPARE_BYTES = 4 << 20


def keep_spare_memory():
    """An empty buffer is freed. By default the kernel would then clear its pages for each use."""
    mallopt(M_MMAP_THRESHOLD, LARGEST_BUFFER_BYTES)
    mallopt(M_TRIM_THRESHOLD, MOST_SPARE_BYTES)
