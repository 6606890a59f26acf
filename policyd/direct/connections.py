"""The connections that a copy has with anybody but the gateway, as the kernel tells them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address

import trio

from policyd.direct.docker_proxy import DockerProxy, docker_proxies
from policyd.direct.holder import Holder
from policyd.direct.interface import Connection, UnixClient
from policyd.direct.machine import Machine
from policyd.direct.namespace import Namespace
from policyd.direct.sockets import State, TcpSocket
from policyd.runtimes.interface import Footprint, Unavailable
from protocols.address import Address

_Placed = tuple[TcpSocket, Namespace]
_SHUT = (State.FIN_WAIT1, State.FIN_WAIT2)
_PEER_HAS_SHUT = (State.CLOSE_WAIT, State.LAST_ACK, State.CLOSING)
_looks = trio.CapacityLimiter(2)
"""Each walks the kernel's whole table. One that traffic cancels while it waits is never made."""


async def connections(copy: Footprint, excused: Sequence[Footprint]) -> set[Connection]:
    try:
        return await trio.to_thread.run_sync(
            _find, copy, excused, abandon_on_cancel=True, limiter=_looks
        )
    except OSError as error:
        raise Unavailable(f"the kernel does not list its connections: {error}") from error


def _find(copy: Footprint, excused: Sequence[Footprint]) -> set[Connection]:
    server = Holder(copy.pids)
    if server.namespace is None:
        return set()
    survey = _Survey(server, server.namespace, [Holder(each.pids) for each in excused])
    found = set(survey.unix())
    if copy.port is not None:
        found |= {Connection(end.local, end.peer) for end in survey.tcp(copy.port)}
    return found


class _Survey:
    """One look at a copy. It reads no more than the answer needs, which is mostly two lists."""

    def __init__(self, copy: Holder, home: Namespace, excused: list[Holder]) -> None:
        self._copy = copy
        self._home = home
        self._excused = excused
        self._machine = Machine()

    def tcp(self, port: int) -> Iterator[TcpSocket]:
        ends = _served(self._copy, self._home, port)
        for end, client in self._awaited(ends, self._home):
            if not (client and self._is_forwarded_for_nobody(client[0])):
                yield end

    def unix(self) -> Iterator[Connection]:
        # Both ends of such a connection are listed in the client's namespace.
        listed = [(each, at) for at in {self._home, Namespace.ours()} for each in at.unix()]
        if not any(each.peers for each, _ in listed):
            return
        held = [(each, at) for each, at in listed if each.inode in (self._copy.inodes or ())]
        names = {each.name for each, _ in held if each.listens}
        for each, at in held:
            for peer in each.peers if each.name in names else ():
                if not self._is_excused(peer, at):
                    name = os.fsdecode(each.name.rstrip(b"\0").replace(b"\0", b"@"))
                    yield Connection(name, UnixClient(name, peer))

    def _awaited(
        self, ends: list[TcpSocket], home: Namespace
    ) -> Iterator[tuple[TcpSocket, _Placed | None]]:
        """Those that have a client who counts, each with that client's socket if it is in sight."""
        if not ends:
            return
        by_port = defaultdict(list)
        for where in self._whereabouts(ends, home):
            with suppress(FileNotFoundError, ProcessLookupError):
                for each in where.tcp({end.peer.port for end in ends}):
                    by_port[each.local.port].append((each, where))
        for end in ends:
            client = self._client(end, home, by_port[end.peer.port])
            if client and self._is_excused(client[0].inode, client[1]):
                continue
            # A close and a half-close look alike from this end. Only the other end tells.
            if end.state in _PEER_HAS_SHUT and (
                not client[0].inode if client else self._machine.has(end.peer.host, home)
            ):
                continue
            yield end, client

    def _whereabouts(self, ends: list[TcpSocket], home: Namespace) -> set[Namespace]:
        """Where the clients are whose sockets could change the answer."""
        found = {home, Namespace.ours(), *filter(None, (each.namespace for each in self._excused))}
        for host in {end.peer.host for end in ends if end.state in _PEER_HAS_SHUT}:
            if not self._machine.is_ours(host):
                found.update(self._machine.owners(host))
        return found

    def _client(self, end: TcpSocket, home: Namespace, near: list[_Placed]) -> _Placed | None:
        if ip_address(end.peer.host).is_loopback:
            near = [(each, where) for each, where in near if where == home]
        for each, where in near:
            if (each.local, each.peer) == (end.peer, end.local):
                return each, where
        # NAT changes the addresses, but keeps the client's port if it can.
        fitting = _SHUT if end.state is State.CLOSE_WAIT else (State.ESTABLISHED,)
        masqueraded = self._machine.is_ours(end.peer.host)
        for each, where in near:
            if each.state in fitting and (masqueraded or each.local == end.peer):
                return each, where
        return None

    def _is_forwarded_for_nobody(self, client: TcpSocket) -> bool:
        """docker-proxy passes a close on as a half-close, and then waits for the copy for ever.

        Nothing tells which of its connections serves which client, so any client stands for all.
        """
        if client.state not in _SHUT and not self._excused:
            return False
        proxy = next((each for each in self._proxies if each.made(client)), None)
        return proxy is not None and not self._proxies[proxy]

    @cached_property
    def _proxies(self) -> dict[DockerProxy, bool]:
        """Those that lead to the copy, and whether each has a client who counts."""
        found = {}
        for proxy in docker_proxies():
            if (at := proxy.process.namespace) and self._home.has_address(proxy.target.host):
                found[proxy] = any(self._awaited(_served(proxy.process, at, proxy.port), at))
        return found

    def _is_excused(self, inode: int, where: Namespace) -> bool:
        return any(each.holds(inode, where) for each in (self._copy, *self._excused))


def _served(server: Holder, home: Namespace, port: int) -> list[TcpSocket]:
    """Its ends of the connections to that port, but for those that it is done with."""
    listed = home.tcp([port])
    ends = [each for each in listed if _is_open(each)]
    if not ends or (inodes := server.inodes) is None:
        return ends
    listeners = [each for each in listed if each.state is State.LISTEN]

    def is_its_own(end: TcpSocket) -> bool:
        # By the listener too: it may not be accepted yet, or be with a child that is new.
        for host in (end.local.host, "::" if ":" in end.local.host else "0.0.0.0", "::"):
            if bound := [each.inode for each in listeners if each.local == Address(host, port)]:
                return not inodes.isdisjoint(bound)
        return False

    return [end for end in ends if end.inode in inodes or is_its_own(end)]


def _is_open(end: TcpSocket) -> bool:
    if end.state in (State.ESTABLISHED, State.SYN_RECV, State.CLOSE_WAIT):
        return True
    still_reads = end.state in _SHUT and end.inode != 0
    return end.state is not State.LISTEN and (still_reads or end.unsent > 1)
