"""Network namespaces round that of a throwaway host, and sockets in any of them."""

import ctypes
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from policyd.runtimes.interface import Footprint
from tests.support.needs import require
from tests.support.waiting import until

SECONDS = 20
_CLONE_NEWNET = 0x40000000
_FORWARDING = ("ipv4/ip_forward", "ipv6/conf/all/forwarding")


class Node:
    """A namespace. Its sockets are made there, and used from the test."""

    def __init__(self, stack, pid):
        self._stack = stack
        self.pid = pid

    def inside(self, act):
        def enter_and_act():
            with Path(f"/proc/{self.pid}/ns/net").open() as door:
                assert ctypes.CDLL(None).setns(door.fileno(), _CLONE_NEWNET) == 0
            return act()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_act).result()

    def run(self, program, *arguments, script=None):
        command = [require(program), *arguments]
        options = {"input": script, "text": True, "capture_output": True}
        ended = self.inside(lambda: subprocess.run(command, **options))
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def ip(self, *lines):
        self.run("ip", "-batch", "-", script="\n".join(lines))

    def has_up(self, device):
        return "state UP" in self.run("ip", "link", "show", device)

    def nft(self, script):
        return self.run("nft", "-f", "-", script=script)

    def sysctl(self, name, value):
        self.inside(lambda: Path("/proc/sys/net", name).write_text(str(value)))

    def socket(self, family):
        made = self._stack.enter_context(self.inside(lambda: socket.socket(family)))
        made.settimeout(SECONDS)
        return made

    def listen(self, host="::", port=0):
        listener = self.socket(_family(host))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen()
        return listener

    def connect(self, host, port, source=None):
        client = self.socket(_family(host))
        if source:
            client.bind((source, 0))
        client.connect((host, port))
        return client

    def accept(self, listener):
        accepted = self._stack.enter_context(listener.accept()[0])
        accepted.settimeout(SECONDS)
        return accepted

    def program(self, *sockets, port=None):
        """A process in here that holds these sockets too."""
        held = [each.fileno() for each in sockets]
        process = self.inside(lambda: _idler(self._stack, pass_fds=held))
        return Footprint(frozenset([process.pid]), port)


class Network(ExitStack):
    """`us` is the host. Link N is a bridge: 10.N.0.0/24 and fdN::/64, on which the host is 1."""

    def __init__(self):
        super().__init__()
        assert socket.gethostname() in ("bare", "docker", "systemd"), "only in a throwaway host"
        self.us = Node(self, os.getpid())
        self._links = set()
        self._idlers = {}
        for name in _FORWARDING:
            self.callback(self.us.sysctl, name, Path("/proc/sys/net", name).read_text())
        self.forward(True)

    def forward(self, on):
        for name in _FORWARDING:
            self.us.sysctl(name, int(on))

    def node(self, link, number=2, routed=True):
        """With `routed`, the host is its router."""
        idler = _idler(self, ["unshare", "--net"])
        node = Node(self, idler.pid)
        self._idlers[node] = idler
        for each in (self.us, node):
            each.sysctl("ipv6/conf/default/accept_dad", 0)
        if link not in self._links:
            self._links.add(link)
            self.us.ip(
                f"link add br{link} type bridge mcast_snooping 0", *_up(f"br{link}", link, 1)
            )
            self.callback(self.us.ip, f"link delete br{link}")
        wire = f"veth{idler.pid}"
        self.us.ip(f"link add {wire} up master br{link} type veth peer eth0 netns {idler.pid}")
        routes = [f"route add default via {via}" for via in (f"10.{link}.0.1", f"fd0{link}::1")]
        node.ip("link set lo up", *_up("eth0", link, number), *routes if routed else ())
        # Until then packets are lost, and a direct route takes a second SYN for a firewall.
        until(lambda: self.us.has_up(wire) and node.has_up("eth0"))
        return node

    def end(self, node):
        """As a container ends: no process is left in it."""
        self._idlers[node].communicate()

    def firewall(self, hook, rule):
        """Somebody else's."""
        self.us.nft(f"table inet theirs {{ chain c {{ type {hook} priority 0; {rule}; }}; }}")
        self.callback(self.us.nft, "add table inet theirs; delete table inet theirs")


def _up(device, link, number):
    addresses = f"10.{link}.0.{number}/24", f"fd0{link}::{number}/64"
    return [*(f"address add {each} dev {device}" for each in addresses), f"link set {device} up"]


def _idler(stack, prefix=(), **popen):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process = stack.enter_context(subprocess.Popen([*prefix, "cat"], **pipes, **popen))
    process.stdin.write(b".")
    assert process.stdout.read(1) == b"."
    return process


def _family(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def port_of(listener):
    return listener.getsockname()[1]
