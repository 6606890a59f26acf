"""Compares what the peers heard with what they said, as read by other parsers than ours."""

from collections import Counter
from collections.abc import Sequence

from fuzz import http1_record, http2_record
from fuzz.record import Record, Unreadable
from fuzz.stage import Peer

SAFE_METHODS = (b"GET", b"HEAD", b"OPTIONS")


def cross_examine(clients: Sequence[Peer], copies: Sequence[Peer], http2_copy: bool) -> None:
    """What arrives as a whole message was sent as one, and a write arrives only once."""
    try:
        at_clients = [_record(each, _speaks_http2(each), is_client=True) for each in clients]
        at_copies = [_record(each, http2_copy, is_client=False) for each in copies]
    except Unreadable:
        return
    sent = Counter(request for record in at_clients for request in record.requests)
    arrived = Counter(request for record in at_copies for request in record.requests)
    for request, count in arrived.items():
        may_repeat = request.start[0] in SAFE_METHODS and not request.body
        assert count <= sent[request] * (1 + may_repeat), f"nobody sent {request}"
    sent = Counter(reply for record in at_copies for reply in record.replies)
    arrived = Counter(reply for record in at_clients for reply in record.replies)
    assert arrived <= sent, f"no copy sent {arrived - sent}"


def _speaks_http2(client: Peer) -> bool:
    return client.said.lstrip(b"\r\n").startswith(b"PRI * ") and client.heard[:1] != b"H"


def _record(peer: Peer, http2: bool, is_client: bool) -> Record:
    read = http2_record.read if http2 else http1_record.read
    said, heard = bytes(peer.said), bytes(peer.heard)
    return read(said, heard, is_client) if is_client else read(heard, said, is_client)
