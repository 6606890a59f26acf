"""A connected socket, with its buffers and its TLS.

The loop's own transports cannot see a paused client hang up, drop a reply that is still unread
when a write fails, and make an object of every read. Here a pause is a flag, and all that is
written during one turn of the poller goes out together at its end.
"""

cimport cython
from libc.errno cimport EAGAIN, errno
from posix.ioctl cimport ioctl
from posix.unistd cimport close

from gateway.linux cimport *
from gateway.owner cimport Owner
from gateway.poller cimport Polled, Poller
from gateway.tls cimport Tls
from protocols.buffer cimport Buffer, append, clear, consume, front, put, queued


cdef enum:
    READ_BYTES = 65536
    CONGESTED_BYTES = 65536
    FLUSH_SECONDS = 600  # For a closed wire's last bytes: the reader may be a paused download.
    LINGER_SECONDS = 30

cdef char[READ_BYTES] scratch
cdef Owner NOBODY = Owner()


@cython.final
cdef class Wire(Polled):
    def __init__(self, Poller poller not None, int fd, bint is_client):
        self.poller, self.fd, self.is_client = poller, fd, is_client
        self.owner, self.writable = NOBODY, True
        poller.add(self)

    def __dealloc__(self):
        clear(&self.inbox)
        clear(&self.outbox)

    cdef Buffer* output(self) except NULL:
        """What is appended here is sent at the end of the turn."""
        self._schedule()
        return &self.outbox if self.tls is None else &self.tls.plain

    cdef int write(self, bytes data) except -1:
        return put(self.output(), data)

    cdef int ask(self) except -1:
        self.asked = True
        return self._schedule()

    cdef Py_ssize_t unsent(self) noexcept:
        return queued(&self.outbox) + (0 if self.tls is None else queued(&self.tls.plain))

    cdef bint congested(self) noexcept:
        return self.unsent() >= CONGESTED_BYTES

    cdef bint cut_short(self) noexcept:
        """At the end of input: anyone on the path could have ended it there."""
        return self.tls is not None and not self.tls.heard_goodbye

    cdef double quiet_seconds(self) noexcept:
        """Since a byte last came or went. 0 while any is on its way out, here or in the kernel."""
        cdef tcp_info info
        cdef socklen_t size = sizeof(info)
        cdef int unacknowledged
        if self.unsent() or ioctl(self.fd, SIOCOUTQ, &unacknowledged) or unacknowledged:
            return 0
        if getsockopt(self.fd, IPPROTO_TCP, TCP_INFO, &info, &size):
            return 0
        return min(info.tcpi_last_data_recv, info.tcpi_last_data_sent) / 1000.0

    cdef void expire_in(self, double seconds) noexcept:
        self.deadline = self.poller.time() + seconds

    cdef void pause(self) noexcept:
        self.paused = True

    cdef int resume(self) except -1:
        self.paused = False
        if self.readable or self.unoffered:
            self._schedule()
        return 0

    cdef int shut(self) except -1:
        """Half-closes, once the output has gone."""
        self.shutting = True
        return self._schedule()

    cdef int close(self, bint lingers) except -1:
        """Closes once the output has gone, and tells the owner nothing more.

        Closing over unread input resets the connection, which can destroy the output on its way.
        So a wire that `lingers` first reads and drops until the peer closes too.
        """
        self.owner, self.lingers, self.paused = NOBODY, lingers, False
        self.expire_in(FLUSH_SECONDS)
        return self.shut() if lingers or self.unsent() or self.tls is not None else self._release()

    cdef int reset(self) except -1:
        """Closes in a way that cannot be taken for a clean end."""
        cdef linger at_once = linger(1, 0)
        self.owner = NOBODY
        if self.fd >= 0:
            if self.tls is not None:
                self.tls.encrypt(&self.outbox, False)
            send(self.fd, front(&self.outbox), queued(&self.outbox), MSG_DONTWAIT | MSG_NOSIGNAL)
            setsockopt(self.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once))
        return self._release()

    cdef int _schedule(self) except -1:
        if not self.is_due:
            self.is_due = True
            if not self.poller.attending:
                self.poller.book_turn()
            self.poller.due.append(self)
        return 0

    cdef void _mute(self, bint muted) noexcept:
        """While input is known to wait, each further packet would wake us for nothing."""
        self.muted = muted
        self.poller.watch(self, EPOLL_CTL_MOD)  # It allocates nothing, and so cannot fail.

    cdef int _note(self, unsigned int events) except -1:
        if events & EPOLLIN and self.paused and self.readable and not self.muted:
            self._mute(True)
        if events & EPOLLOUT:
            self.writable = True
        if events & ~EPOLLOUT:
            self.readable = True
        if events & ~(EPOLLIN | EPOLLOUT):
            self.read_to_the_end = True  # A short read no longer shows that nothing is left.
        if events & (EPOLLRDHUP | EPOLLHUP):
            self.hung_up = self.hang_up_untold = True
        if events & EPOLLERR:
            self.failed = True
        return self._schedule() if self.readable or queued(&self.outbox) else 0

    cdef int _attend(self) except -1:
        cdef Owner alive = self.owner  # It may close the wire, which holds its last reference.
        if self.asked:
            self.asked = False
            alive.produce()
        if self.fd >= 0 and (self.unsent() or self.shutting):
            self._flush()
        if self.fd >= 0 and not self.paused:
            self._read()
        if self.fd < 0:
            return 0
        # A copy that failed may have said why, so its input is read first, however late.
        if self.failed and (self.at_end or (self.paused and self.is_client)):
            return self._break()
        if self.hang_up_untold:
            self.hang_up_untold = False
            alive = self.owner
            alive.hung_up()
        if self.owner is NOBODY and not (self.unsent() or self.shutting):
            if self.at_end or not self.lingers:
                self._release()
        return 0

    cdef int _flush(self) except -1:
        if self.tls is not None and not self.tls.encrypt(&self.outbox, self.shutting):
            return self._break()
        cdef Py_ssize_t sent, size = queued(&self.outbox)
        # The end of the stream can share a packet with its last bytes.
        cdef int flags = MSG_DONTWAIT | MSG_NOSIGNAL | (MSG_MORE if self.shutting else 0)
        if size:
            if not self.writable and not self.failed:
                return 0
            sent = send(self.fd, front(&self.outbox), size, flags)
            if sent < 0 and errno != EAGAIN:
                self.failed = self.readable = self.read_to_the_end = True
                sent = size
            consume(&self.outbox, max(sent, 0))
            self.unanswered = 0
            if sent < size:
                self.writable = False
                return 0
        if self.shutting:
            self.shutting = False
            shutdown(self.fd, SHUT_WR)
            if self.owner is NOBODY:
                self.expire_in(LINGER_SECONDS)
        return self.owner.drained()

    cdef int _read(self) except -1:
        if self.unoffered:
            self._offer(NULL, 0)
        elif self.readable and not self.at_end and not self._bypass():
            self._receive()
            if self.readable and not self.paused:
                self._bypass()  # So that a head leaves together with its body.
        if not self.paused and (self.unoffered or (self.readable and not self.at_end)):
            self._schedule()
        if self.muted and not self.readable and self.fd >= 0:
            self._mute(False)
        return 0

    cdef bint _bypass(self) except -1:
        cdef Owner alive = self.owner
        return self.bulk_credit and alive.bypass()

    cdef int _receive(self) except -1:
        # What follows a spliced body is likely the head of another, which need not be copied.
        cdef Py_ssize_t size = 0, most = SMALL_BYTES if self.has_spliced else READ_BYTES
        self.has_spliced = False
        if self.tls is None or not self.tls.heard_goodbye or self.owner is NOBODY:
            size = recv(self.fd, scratch, most, MSG_DONTWAIT)
        if size > 0:
            self.readable = size == most or self.read_to_the_end
            self.bulk_credit = BULK_CREDIT if size >= BULK_BYTES else max(0, self.bulk_credit - 1)
            if self.tls is None:
                self._offer(scratch, size)
            elif self.owner is not NOBODY:
                self._decrypt(scratch, size)
        elif size == 0 and not self.failed:
            self.readable, self.at_end = False, True
            self.owner.ended()
        elif size < 0 and errno == EAGAIN and not self.failed:
            self.readable = False
        else:
            self._break()
        return 0

    cdef int _offer(self, const char* data, Py_ssize_t size) except -1:
        cdef Owner owner = self.owner
        cdef Tls tls = self.tls
        cdef Py_ssize_t used
        if queued(&self.inbox):
            append(&self.inbox, data, size)
            used = owner.received(front(&self.inbox), queued(&self.inbox))
            consume(&self.inbox, used)
        else:
            used = owner.received(data, size)
            append(&self.inbox, data + used, size - used)
        self.unoffered = queued(&self.inbox) and (used or self.paused or self.owner is not owner)
        if self.tls is not tls:  # The owner has set it up, for what it left unused.
            unused = front(&self.inbox)[:queued(&self.inbox)]
            clear(&self.inbox)
            self._decrypt(unused, len(unused))
        return 0

    cdef int _decrypt(self, const char* data, Py_ssize_t size) except -1:
        cdef Owner owner = self.owner
        cdef bint established = self.tls.established
        cdef Py_ssize_t known = queued(&self.inbox)
        if not self.tls.decrypt(data, size, &self.inbox, &self.outbox):
            self.close(True)
            return owner.broke()
        if queued(&self.outbox):
            self._schedule()
            if not self.tls.established:  # Or it would wait for all the turn's other handshakes.
                self._flush()
        if self.tls.heard_goodbye:
            self.readable = self.hung_up = self.hang_up_untold = True
        if self.tls.established and not established:
            owner.secured()
        self.unoffered = queued(&self.inbox) > known
        return self._offer(NULL, 0) if self.unoffered and not self.paused else 0

    cdef int _expire(self) except -1:
        cdef Owner owner = self.owner
        if owner is not NOBODY:
            return owner.expired()
        return self.reset() if self.unsent() else self._release()

    cdef int _wind_down(self) except -1:
        cdef Owner owner = self.owner
        return owner.wind_down()

    cdef int _abort(self) except -1:
        return self.reset() if self.owner is not NOBODY or self.unsent() else 0

    cdef int _break(self) except -1:
        cdef Owner owner = self.owner
        self._release()
        return owner.broke()

    cdef int _release(self) except -1:
        self.owner = NOBODY
        if self.fd >= 0:
            self.poller.remove(self)
            close(self.fd)
            self.fd = -1
        return 0
