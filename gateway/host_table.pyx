"""A tuple for each host, found with one miss of the processor's cache.

Among 10,000 hosts a dict takes three or four, for its index, its entries and the key. So beside
the dict there is an open-addressed table, in which a name and its value share a cache line.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.stdlib cimport free
from libc.string cimport memcmp, memcpy, memset
from posix.stdlib cimport posix_memalign

cdef tuple NOTHING = ()


@cython.final
cdef class HostTable:
    def __cinit__(self):
        self.values = {}
        self._rebuild()

    def __dealloc__(self):
        free(self.slots)

    cpdef tuple get(self, bytes host):
        if len(host) > NAME_BYTES:
            return self.values.get(host, NOTHING)
        cdef PyObject* value = self._slot(host).value
        return NOTHING if value == NULL else <tuple>value

    cpdef put(self, bytes host, tuple value):
        if 3 * self.used >= 2 * self.capacity:
            self._rebuild()
        if value:
            self.values[host] = value
        else:
            self.values.pop(host, None)
        self._note(host, value or NOTHING)  # Others may lie beyond its slot, so that stays in use.

    cdef int _note(self, bytes host, tuple value) except -1:
        cdef Slot* slot
        if len(host) <= NAME_BYTES:
            slot = self._slot(host)
            self.used += slot.value == NULL
            slot.value, slot.size = <PyObject*>value, len(host)
            memcpy(slot.name, <const char*>host, len(host))
        return 0

    cdef int _rebuild(self) except -1:
        cdef void* slots
        cdef Py_ssize_t capacity = 8
        while capacity < 2 * len(self.values):
            capacity *= 2
        if posix_memalign(&slots, 64, capacity * sizeof(Slot)):
            raise MemoryError
        memset(slots, 0, capacity * sizeof(Slot))
        free(self.slots)
        self.slots, self.capacity, self.used = <Slot*>slots, capacity, 0
        for host, value in self.values.items():
            self._note(host, value)
        return 0

    cdef Slot* _slot(self, bytes host) except NULL:
        """Its own, or else the unused one that it would get."""
        cdef size_t at = hash(host)
        cdef Slot* slot
        while True:
            slot = &self.slots[at & (self.capacity - 1)]
            if slot.value == NULL or (
                slot.size == len(host) and not memcmp(slot.name, <const char*>host, len(host))
            ):
                return slot
            at += 1
