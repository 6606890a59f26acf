"""The words for a passage. A line is ASCII, and short enough for a pipe to take it whole."""

import time
from functools import lru_cache

import msgspec

from gateway.passage import Passage
from protocols.http1.lookup import field_as_sent

MAX_PATH_BYTES = 800
MAX_TEXT_BYTES = 200


class Entry(msgspec.Struct, omit_defaults=True, gc=False):
    time: str
    level: str
    role: str
    message: str
    source: str
    protocol: str
    received_bytes: int
    sent_bytes: int
    duration_ms: float
    service: str | None = None
    method: str | None = None
    host: str | None = None
    path: str | None = None
    status: int | None = None
    grpc_status: int | None = None
    held_ms: float | None = None
    copy: str | None = None
    cause: str | None = None
    user_agent: str | None = None


def as_json(passage: Passage, epoch: float) -> bytes:
    """`epoch` is the time of day at which the monotonic clock stood at zero."""
    second, millisecond = divmod(int(1000 * (epoch + passage.ended)), 1000)
    return msgspec.json.encode(_entry(passage, f"{_utc(second)}.{millisecond:03}Z")) + b"\n"


def as_text(passage: Passage, epoch: float) -> bytes:
    it = _entry(passage, _local(int(epoch + passage.ended)))
    line = f"{it.time} access  {it.service or '-'} {it.source} {it.protocol}"
    if it.method:
        line += f" {it.method} {it.host or '-'} {it.path}"
    if it.status:
        line += f" {it.status}"
    line += f" in={it.received_bytes} out={it.sent_bytes} ms={it.duration_ms}"
    if it.held_ms is not None:
        line += f" held_ms={it.held_ms}"
    if it.grpc_status is not None:
        line += f" grpc={it.grpc_status}"
    if it.copy:
        line += f" copy={it.copy}"
    if it.cause:
        line += f" cause={it.cause}"
    agent = b" agent=" + msgspec.json.encode(it.user_agent) if it.user_agent else b""
    return line.encode() + agent + b"\n"


def _entry(passage: Passage, moment: str) -> Entry:
    ended = passage.ended
    sizes = passage.received_bytes, passage.sent_bytes, _milliseconds(ended - passage.arrived)
    entry = Entry(moment, "info", "gateway", "access", passage.source(), passage.protocol, *sizes)
    if gate := passage.routed_to:
        entry.service = gate.route.service
    if request := passage.request:
        entry.method, entry.host = _text(request.method), _text(request.host)
        entry.path = _text(passage.path(), MAX_PATH_BYTES)
        entry.user_agent = _text(field_as_sent(request.fields, b"user-agent")) or None
    entry.status = passage.status or None
    if passage.protocol == "gRPC" and passage.last_fields:
        code = field_as_sent(passage.last_fields, b"grpc-status")
        entry.grpc_status = int(code) if code.isdigit() and len(code) <= 2 else None
    if passage.held_since:
        entry.held_ms = _milliseconds(passage.waited or ended - passage.held_since)
    if copy := passage.copy_used:
        entry.copy = copy.member.copy
    entry.cause = passage.cause.name.lower() if passage.cause else passage.broken_by
    return entry


def _text(raw: bytes, most: int = MAX_TEXT_BYTES) -> str:
    """The codecs let no control character through but a tab, and that only in a field."""
    return raw[:most].decode("ascii", "backslashreplace")


def _milliseconds(seconds: float) -> float:
    return int(seconds * 10_000) / 10


@lru_cache(maxsize=1)
def _utc(second: int) -> str:
    return time.strftime("%FT%T", time.gmtime(second))


@lru_cache(maxsize=1)
def _local(second: int) -> str:
    return time.strftime("%F %T", time.localtime(second))
