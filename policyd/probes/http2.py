"""One exchange over HTTP/2, by prior knowledge."""

import math
from contextlib import suppress

import trio

from policyd.probes.http import BODY_SECONDS, USER_AGENT
from policyd.runtimes.connect import Stream
from policyd.runtimes.interface import NotReady

MAX_REPLY_BYTES = 65535
"""The first window: more would not come unless we asked."""

_STREAM = 1


async def get_status_http2(stream: Stream, host: str, path: str) -> int:
    headers = {":method": "GET", ":path": path, "accept": "*/*"}
    fields, _ = await exchange(stream, f"GET {path}", host, headers, b"", BODY_SECONDS)
    if len(status := fields[b":status"]) != 3 or not status.isdigit():
        raise NotReady(f"GET {path} got no answer in HTTP/2")
    return int(status)


async def exchange(
    stream: Stream,
    what: str,
    host: str,
    headers: dict[str, str],
    body: bytes,
    body_seconds: float = math.inf,
) -> tuple[dict[bytes, bytes], bytes]:
    """Gives the reply's headers and trailers together, and its body.

    With `body_seconds` the headers are enough, and the rest is awaited only that long.
    """
    from h2 import connection, events, exceptions

    client = connection.H2Connection()
    fields: dict[bytes, bytes] = {}
    reply, received, failure = b"", 0, "got no answer in HTTP/2"
    headers = {":scheme": "http", ":authority": host} | headers | {"user-agent": USER_AGENT}
    with trio.CancelScope() as patience, suppress(exceptions.ProtocolError):
        client.initiate_connection()
        client.send_headers(_STREAM, list(headers.items()), end_stream=not body)
        if body:
            client.send_data(_STREAM, body, end_stream=True)
        while received < MAX_REPLY_BYTES and not patience.cancel_called:
            if unsent := client.data_to_send():
                await stream.send_all(unsent)
            if not (data := await stream.receive_some()):
                break
            received += len(data)
            for event in client.receive_data(data):
                if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                    fields.update(event.headers)
                    patience.relative_deadline = body_seconds
                elif isinstance(event, events.DataReceived):
                    reply += event.data
                elif isinstance(event, events.StreamEnded):
                    return fields, reply
                elif isinstance(event, events.StreamReset):
                    failure = "was reset"
                    patience.cancel()
    if fields and body_seconds < math.inf:
        return fields, reply
    if headers[":method"] == "GET" and failure == "was reset":
        failure += '; if the app speaks only gRPC, set protocol = "grpc"'
    raise NotReady(f"{what} {failure}")
