"""A network namespace, looked into by way of a process that is in it."""

import ctypes
import os
import re
import socket
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from threading import Thread
from typing import Self

import psutil

from policyd.direct import sockets
from policyd.direct.netlink import SOCK_DIAG, Netlink
from policyd.direct.sockets import TcpSocket, UnixSocket, from_words, host_of
from policyd.runtimes.listeners import has_sock_diag
from protocols.address import Address

Network = IPv4Network | IPv6Network
_CLONE_NEWNET = 0x40000000


@dataclass(frozen=True)
class Namespace:
    """Its methods block, and raise OSError if that process has ended."""

    identity: int
    process: Path = field(compare=False)

    @classmethod
    def of(cls, pid: int | str) -> Self:
        # Each namespace has files of its own here, and unlike ns/net they are open to anyone.
        process = Path("/proc", str(pid))
        return cls((process / "net/tcp").stat().st_ino, process)

    @classmethod
    def ours(cls) -> Self:
        return cls.of("self")

    @classmethod
    def each_of(cls, pids: Iterable[int]) -> Iterator[Self]:
        """Passes over those that have ended."""
        for pid in sorted(pids):
            with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
                yield cls.of(pid)

    def tcp(self, ports: Collection[int]) -> list[TcpSocket]:
        """The sockets that have one of these as their own port."""
        if has_sock_diag():
            with suppress(PermissionError), self._sock_diag() as kernel:
                return sockets.ask_tcp(kernel, ports)
        return sockets.read_tcp(self.process / "net", ports)

    def unix(self) -> list[UnixSocket]:
        """None without sock_diag, since /proc does not tell a socket's peer."""
        with suppress(PermissionError, FileNotFoundError), self._sock_diag() as kernel:
            return sockets.ask_unix(kernel)
        return []

    def abort(self, local: Address, peers: Collection[Address]) -> None:
        with self._sock_diag() as kernel:
            sockets.abort(kernel, local, peers)

    def has_address(self, host: str) -> bool:
        if ":" in host:
            packed = socket.inet_pton(socket.AF_INET6, host)
            return any(row[0] == packed.hex() for row in self._rows("if_inet6"))
        tree = (self.process / "net/fib_trie").read_text()
        return bool(re.search(rf"-- {re.escape(host)}\n\s+/32 host LOCAL", tree))

    def routes(self, version: int) -> list[tuple[Network, str]]:
        """Each destination, with its next hop."""
        if version == 4:
            rows = [
                [host_of(from_words(r[at])) for at in (1, 7, 2)] for r in self._rows("route")[1:]
            ]
            return [(ip_network(f"{to}/{mask}"), hop) for to, mask, hop in rows]
        return [
            (IPv6Network((int(row[0], 16), int(row[1], 16))), host_of(bytes.fromhex(row[4])))
            for row in self._rows("ipv6_route")
            if row[-1] != "lo"
        ]

    def _rows(self, name: str) -> list[list[str]]:
        text = os.fsdecode((self.process / "net" / name).read_bytes())
        return [line.split() for line in text.splitlines()]

    def _sock_diag(self) -> Netlink:
        if self == self.ours():
            return Netlink(SOCK_DIAG)
        opened: Future[Netlink] = Future()

        def enter_and_open() -> None:
            try:
                with (self.process / "ns/net").open("rb") as door:
                    if ctypes.CDLL(None, use_errno=True).setns(door.fileno(), _CLONE_NEWNET):
                        raise OSError(code := ctypes.get_errno(), os.strerror(code))
                opened.set_result(Netlink(SOCK_DIAG))
            except OSError as error:
                opened.set_exception(error)

        Thread(target=enter_and_open).start()  # Not from a pool: it ends there.
        return opened.result()


def our_addresses() -> dict[str, str]:
    """Each with the name of its interface."""
    return {
        each.address.partition("%")[0]: label.partition(":")[0]
        for label, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }
