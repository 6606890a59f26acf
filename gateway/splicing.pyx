"""When a wire's input goes to another unread, and how much of it at a time.

A splice costs little for each byte and much for each call and wake-up, so few and large is best.
"""

from libc.limits cimport LLONG_MAX
from posix.ioctl cimport ioctl

from gateway.linux cimport SIOCINQ, SO_RCVLOWAT, SOL_SOCKET, setsockopt
from gateway.pipe cimport Pipe
from gateway.poller cimport Poller
from gateway.wire cimport BULK_BYTES, BULK_CREDIT, SMALL_BYTES, Wire
from protocols.buffer cimport queued


cdef enum:
    GATHER_BYTES = 524288
    FAST_BYTES = 32768  # A sender that delivers this much at once will soon deliver more.
    LARGE_BYTES = 262144  # A message this long has taken longer than a nap will add.
    ONE_WAY_BYTES = 4194304  # Until then a stream may be a message, whose answer is awaited.

cdef double GATHER_SECONDS = 0.001


cdef Py_ssize_t splice(Wire source, Wire sink, long long ahead) except -1:
    """Tells how much it moved, of the `ahead` bytes that may pass. LLONG_MAX is no known end."""
    if source.tls is not None or sink.tls is not None:
        return 0
    cdef Py_ssize_t size = move(source, sink, ahead)
    source.unanswered += size
    if size >= FAST_BYTES and (ahead != LLONG_MAX or source.unanswered >= ONE_WAY_BYTES):
        gather(source, min(ahead - size, GATHER_BYTES))
    else:
        gather(source, 0)
        source.poller.expects_bulk |= size >= FAST_BYTES and source.unanswered >= LARGE_BYTES
    return size


cdef Py_ssize_t move(Wire source, Wire sink, long long ahead) except -1:
    cdef Pipe pipe = source.poller.pipe
    cdef int waiting
    if queued(&source.inbox) or sink.unsent() >= BULK_BYTES or not sink.writable:
        return 0
    if ioctl(source.fd, SIOCINQ, &waiting) or waiting < SMALL_BYTES:
        return 0
    cdef Py_ssize_t size = pipe.carry(source.fd, min(ahead, waiting), sink.fd, &sink.outbox)
    if size:
        source.readable = size < waiting or source.read_to_the_end
        source.has_spliced, source.bulk_credit, sink.unanswered = True, BULK_CREDIT, 0
    if sink.unsent():
        sink.output()  # Its own send finds out whether it is full or has failed.
    return size


cdef int gather(Wire wire, int size) except -1:
    """The kernel tells of input only once there is this much, or the stream ends, or time is up."""
    cdef Poller poller = wire.poller
    if size == wire.gathers:
        return 0
    wire.gathers = size
    setsockopt(wire.fd, SOL_SOCKET, SO_RCVLOWAT, &size, sizeof(size))
    if size:
        if not poller.gathering:
            poller.loop.call_later(GATHER_SECONDS, stop_gathering, poller)
        poller.gathering.add(wire)
    return 0


def stop_gathering(Poller poller not None):
    cdef Wire wire
    while poller.gathering:
        wire = poller.gathering.pop()
        if wire.fd >= 0:
            gather(wire, 0)
