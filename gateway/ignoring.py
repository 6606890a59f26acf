"""The rules for traffic that neither wakes a service nor keeps it awake."""

import re
from string import punctuation
from urllib.parse import quote, unquote_to_bytes

from gateway.causes import Reply, fixed_reply
from gateway.escapes import spellings
from gateway.networks import Networks
from protocols.control import Ignore
from protocols.http1.lookup import field
from protocols.message import Request

_READS = ("GET", "HEAD")
_DOT_SEGMENT = re.compile(rb"[/\\]\.\.?(?:[/\\;]|$)")


class Pattern:
    """Text in which * stands for any text. Nothing is tried twice, so it takes linear time."""

    def __init__(self, text: str) -> None:
        self._first, *rest = text.encode().split(b"*")
        self._middle, self._last = rest[:-1], rest[-1] if rest else None

    def matches(self, text: bytes) -> bool:
        if self._last is None:
            return text == self._first
        at, end = len(self._first), len(text) - len(self._last)
        if at > end or not (text.startswith(self._first) and text.endswith(self._last)):
            return False
        for piece in self._middle:
            if (found := text.find(piece, at, end)) < 0:
                return False
            at = found + len(piece)
        return True


class Rule:
    def __init__(self, ignore: Ignore) -> None:
        self._ignore = ignore
        self._methods = {method.encode() for method in ignore.methods or _READS}
        self._networks = Networks(ignore.networks) if ignore.networks else None
        # A client percent-encodes what is not visible ASCII.
        paths = spellings(quote(ignore.path, punctuation)) if ignore.path else ()
        self._paths = tuple(map(Pattern, paths))
        self._agent = Pattern(ignore.user_agent.lower()) if ignore.user_agent else None

    def reply(self) -> Reply:
        return fixed_reply(self._ignore.status, self._ignore.body)

    def covers_connections(self) -> bool:
        return bool(self._networks) and not (self._paths or self._agent or self._ignore.methods)

    def covers(self, request: Request, path: bytes) -> bool:
        if request.method not in self._methods:
            return False
        if self._agent and not self._agent.matches(field(request, b"user-agent")):
            return False
        for pattern in self._paths:
            if pattern.matches(path):
                # The copy would resolve the dots, and so serve a path that the rule does not name.
                return not _DOT_SEGMENT.search(unquote_to_bytes(path))
        return not self._paths

    def covers_source(self, client: bytes) -> bool:
        return not self._networks or self._networks.cover(client)


def first_match(
    rules: tuple[Rule, ...], request: Request | None, target: bytes, client: bytes
) -> Rule | None:
    """`target` is as it was sent, and `client` as `client_of` gives it."""
    path = target.partition(b"?")[0]
    for rule in rules:
        fits = rule.covers_connections() if request is None else rule.covers(request, path)
        if fits and rule.covers_source(client):
            return rule
    return None
