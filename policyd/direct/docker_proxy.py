"""Docker's forwarder for a published port, which stands between a copy and its true clients."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from policyd.direct.holder import Holder
from policyd.direct.sockets import TcpSocket
from protocols.address import Address


class DockerProxy(NamedTuple):
    process: Holder
    uid: int
    port: int
    """The published one."""
    target: Address

    def made(self, client: TcpSocket) -> bool:
        inodes = self.process.inodes
        its_own = client.uid == self.uid if inodes is None else client.inode in inodes
        return its_own and client.peer == self.target


def docker_proxies() -> list[DockerProxy]:
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error, KeyError, ValueError):
            if Path(f"/proc/{pid}/comm").read_bytes() == b"docker-proxy\n":
                process = psutil.Process(pid)
                flags = dict(pairwise(process.cmdline()))
                target = Address(flags["-container-ip"], int(flags["-container-port"]))
                port, uid = int(flags["-host-port"]), process.uids().effective
                found.append(DockerProxy(Holder([pid]), uid, port, target))
    return found
