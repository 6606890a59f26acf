"""Whoever a wire is serving at the moment."""


cdef class Owner:
    """What a wire tells of. By default input is dropped, as it is once the wire is closing."""

    cdef Py_ssize_t received(self, const char* data, Py_ssize_t size) except -1:
        """Tells how much it used. The rest is offered again, after a resume or with more."""
        return size

    cdef bint bypass(self) except -1:
        """Much is coming. Tells whether it has passed some on unread."""
        return False

    cdef int ended(self) except -1:
        """All that the peer sent has been offered."""

    cdef int broke(self) except -1:
        """The connection failed, and the wire is closed."""

    cdef int hung_up(self) except -1:
        """The peer will send no more, though some may be unread. Told even while paused."""

    cdef int secured(self) except -1:
        """The TLS handshake is done."""

    cdef int produce(self) except -1:
        """It asked for this last chance to write in the turn."""

    cdef int drained(self) except -1:
        """All that was written has gone to the kernel."""

    cdef int expired(self) except -1:
        """The deadline has passed."""

    cdef int wind_down(self) except -1:
        """A port has closed, and it may be the one that this connection came by."""
