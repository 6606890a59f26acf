"""Finds the service for a host and a path."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from gateway.causes import Cause
from gateway.escapes import spellings
from gateway.gate import Gate
from gateway.host_table import HostTable
from protocols.control import Route

_AFTER_PREFIX = (b"", b"/", b"?")
_DOT_SEGMENT = re.compile(rb"[/\\]\.\.(?:[/\\;]|$)")


class Mount(NamedTuple):
    prefix: bytes
    strip: bool
    gate: Gate
    detour: Cause | None
    """Why a request for it is not served on this port."""


class Router:
    """The most exact host that has a matching path wins; on that host, the longest path."""

    def __init__(self) -> None:
        self._mounts: HostTable[Mount] = HostTable()
        self._parents: dict[bytes, dict[Gate, re.Pattern[bytes]]] = {}
        """Services with previews, by the narrowest wildcard that covers all the previews' hosts."""

    def add(self, hosts: Iterable[str], gate: Gate, detour: Cause | None = None) -> None:
        paths = {each for path in gate.route.paths or [""] for each in spellings(path)}
        strip = gate.route.strip_prefix
        own = _longest_first(Mount(path.encode(), strip, gate, detour) for path in paths)
        for host in map(str.encode, hosts):
            others = self._mounts.get(host)
            self._mounts.put(host, _longest_first(others + own) if others else own)

    def reserve_previews(self, gate: Gate) -> None:
        """Keeps the wildcards from every host that one of its previews could have."""
        before, _, after = gate.route.preview_host.encode().partition(b"{name}")
        shape = re.compile(re.escape(before) + rb"[^.]+" + re.escape(after))
        self._parents.setdefault(_cover(gate.route), {})[gate] = shape

    def remove(self, gate: Gate) -> None:
        """While it still has the route that it was added with."""
        for host in map(str.encode, gate.route.hosts):
            others = [mount for mount in self._mounts.get(host) if mount.gate is not gate]
            self._mounts.put(host, tuple(others))
        if parents := self._parents.pop(cover := _cover(gate.route), None):
            parents.pop(gate, None)
            if parents:
                self._parents[cover] = parents

    def find(self, host: bytes, target: bytes) -> Mount | None:
        name = host
        while True:
            for mount in self._mounts.get(name):
                prefix = mount[0]
                if not prefix or (
                    target.startswith(prefix)
                    and target[len(prefix) : len(prefix) + 1] in _AFTER_PREFIX
                ):
                    return mount
            if name == b"*":
                return None
            name = _wider(name)
            if name in self._parents and self._parents_of(host, name):
                return None

    def gates_for(self, host: bytes) -> list[Gate]:
        """All that some path on the host leads to, the most exact host first.

        For a preview that is not there, those whose certificate will do for its 404.
        """
        name, gates, absent = host, list[Gate](), False
        while True:
            mounts = self._mounts.get(name)
            gates += [mount.gate for mount in mounts]
            if name == b"*" or any(not mount.prefix for mount in mounts):
                return [gate for gate in gates if not absent or gate.route.protocol == "http"]
            name = _wider(name)
            if parents := self._parents_of(host, name):
                gates, absent = gates + parents, True

    def _parents_of(self, host: bytes, cover: bytes) -> list[Gate]:
        parents = self._parents.get(cover, {})
        return [gate for gate, shape in parents.items() if shape.fullmatch(host)]


def _longest_first(mounts: Iterable[Mount]) -> tuple[Mount, ...]:
    return tuple(sorted(mounts, key=lambda mount: -len(mount.prefix)))


def _cover(route: Route) -> bytes:
    return _wider(route.preview_host.encode().partition(b"{name}")[2])


def _wider(host: bytes) -> bytes:
    _, dot, parent = host.removeprefix(b"*.").partition(b".")
    return b"*" + dot + parent


def has_dot_segment(target: bytes) -> bool:
    return bool(_DOT_SEGMENT.search(unquote_to_bytes(target.partition(b"?")[0])))
