"""A connection to a copy, or a clause that says why there is none."""

import errno
import os
import socket
import struct
from contextlib import suppress

import trio

from policyd.runtimes.interface import NotReady, Unavailable
from policyd.shortage import noted_as_shortage
from protocols.address import Address

RECEIVE_BYTES = 65536


class Stream:
    """As trio's SocketStream, which costs a wake more to make, and a turn of the loop to send."""

    def __init__(self, connected: socket.SocketType) -> None:
        self._socket = connected

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    async def send_all(self, data: bytes) -> None:
        while data:
            try:
                data = data[self._socket.send(data) :]
            except BlockingIOError:
                await trio.lowlevel.wait_writable(self._socket.fileno())
            except OSError as error:
                raise trio.BrokenResourceError from error

    async def receive_some(self) -> bytes:
        return await receive_some(self._socket.fileno())


async def receive_some(descriptor: int) -> bytes:
    """Empty at the end. trio's streams try first and then wait, which costs a wake more."""
    while True:
        await trio.lowlevel.wait_readable(descriptor)
        try:
            return os.read(descriptor, RECEIVE_BYTES)
        except BlockingIOError:
            continue
        except OSError as error:
            raise trio.BrokenResourceError from error


async def connect(address: Address) -> Stream:
    """To an IP address. On loopback it needs no turn of the loop, which every wake would feel."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    attempt = socket.SocketType(family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    try:
        attempt.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        error = attempt.connect_ex(address)
        while error in (errno.EINPROGRESS, errno.EALREADY):
            if error == errno.EALREADY:
                await trio.lowlevel.wait_writable(attempt.fileno())
            error = attempt.connect_ex(address)  # Asking again gives the outcome so far.
        if error:
            raise NotReady(f"cannot connect to {address}: {os.strerror(error).lower()}")
    except BaseException:
        attempt.close()
        raise
    return Stream(attempt)


async def first_to_accept(address: Address) -> Address:
    """The IP address of a host that takes a connection."""
    try:
        stream = await trio.open_tcp_stream(*address)
    except socket.gaierror as error:
        raise NotReady(f"cannot resolve {address.host}: {_cause(error)}") from None
    except OSError as error:
        kind = Unavailable if noted_as_shortage(_first(error)) else NotReady
        raise kind(f"cannot connect to {address}: {_cause(error)}") from None
    with stream.socket, suppress(OSError):  # The peer may have reset it already.
        peer = stream.socket.getpeername()
        # A closed local port in the ephemeral range can be connected to itself.
        if peer != stream.socket.getsockname():
            return Address(*peer[:2])
        # Reset it, or it would linger and keep the port from the server.
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    raise NotReady(f"cannot connect to {address}: connection reset")


def source_for(ip: str) -> str:
    """Our own address on the way there. It asks the routing table, and raises OSError."""
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as question:
        question.connect((ip, 1))  # This sends nothing.
        return str(question.getsockname()[0])


def _first(error: BaseException) -> BaseException:
    """trio reports its attempts as a group, behind an error of its own."""
    group = error.__cause__
    return group.exceptions[0] if isinstance(group, BaseExceptionGroup) else error


def _cause(error: BaseException) -> str:
    error = _first(error)
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    return str(error)
