# Every request passes a gate, so gate.py is compiled, with these types.

cdef class Gate:
    cdef readonly object route, guard, page, outlook, rules
    cdef readonly bint screens
    cdef public object calls, has_lease
    cdef readonly dict _copies
    cdef readonly list _pool
    cdef object _surroundings, _now, _quota, _held, _limit, _epoch, _quiet_at
    cdef set _unreachable
    cdef dict _ignored
    cdef long long _count, _ignored_count, _page_count
    cdef bint _sealed, _reported, _releasing

    cpdef _free_copy(self, waiter)
    cdef _used(self)
