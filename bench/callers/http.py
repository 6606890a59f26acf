"""Callers on http.client, h2 and grpcio. But for gRPC, even numbers are reads."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException, IncompleteRead

import grpc
from h2 import events
from h2.connection import H2Connection

from bench.apps import numbered
from bench.callers.caller import TIMEOUT_SECONDS, Caller, Exchange, Failed, Fault
from bench.programs import LOOPBACK


class _Http(Caller):
    @staticmethod
    def is_read(number: int) -> bool:
        return number % 2 == 0

    def _request(self, number: int) -> tuple[str, str, bytes | None]:
        if self.is_read(number):
            return "GET", f"{numbered.READ}{number}", None
        return "POST", "/write", b"%d" % number


class Http1(_Http):
    title = "HTTP/1.1"

    def _connect(self) -> None:
        self._connection = self._opened.enter_context(closing(HTTPConnection(self._host)))
        self._connection.auto_open = False
        self._connection.sock = self._dial()

    def _send(self, number: int) -> bytes:
        try:
            self._connection.request(*self._request(number))
            response = self._connection.getresponse()
            body = response.read()
        except (ConnectionError, IncompleteRead) as error:
            raise Failed(Fault.CUT, repr(error)) from None
        except HTTPException as error:
            raise Failed(Fault.OTHER, repr(error)) from None
        if response.status != 200:
            raise Failed.with_status(response.status, response.getheader("Proxy-Status"))
        return body


class Http1Anew(Http1):
    title = "HTTP/1.1 on a new connection"

    def exchange(self, number: int) -> Exchange:
        try:
            return super().exchange(number)
        finally:
            self.hang_up()


class Http2(_Http):
    title = "HTTP/2"

    def _connect(self) -> None:
        self._line, self._session = self._dial(), H2Connection()
        self._session.initiate_connection()

    def _send(self, number: int) -> bytes:
        method, path, body = self._request(number)
        head = {":method": method, ":scheme": "http", ":authority": self._host, ":path": path}
        if body:
            head["content-length"] = str(len(body))
        stream = self._session.get_next_available_stream_id()
        self._session.send_headers(stream, list(head.items()), end_stream=not body)
        if body:
            self._session.send_data(stream, body, end_stream=True)
        fields, reply = self._receive(stream)
        if (status := int(fields[b":status"])) != 200:
            raise Failed.with_status(status, fields.get(b"proxy-status"))
        return reply

    def _receive(self, stream: int) -> tuple[dict[bytes, bytes], bytes]:
        fields: dict[bytes, bytes] = {}
        reply = b""
        while True:
            self._line.sendall(self._session.data_to_send())
            if not (data := self._line.recv(65536)):
                raise ConnectionResetError("closed")
            for event in self._session.receive_data(data):
                if isinstance(event, events.ResponseReceived):
                    fields = dict(event.headers)
                elif isinstance(event, events.DataReceived):
                    reply += event.data
                    self._session.acknowledge_received_data(event.flow_controlled_length, stream)
                elif isinstance(event, events.StreamEnded):
                    return fields, reply
                elif isinstance(event, events.StreamReset):
                    raise Failed(Fault.BAD_GATEWAY, event)
                elif isinstance(event, events.ConnectionTerminated):
                    raise Failed(Fault.OTHER, event)


class Grpc(Caller):
    """grpcio does not tell its own port. The callers of one service share a connection."""

    title = "gRPC"
    is_alone = False

    def _connect(self) -> None:
        options = {"default_authority": self._host, "enable_http_proxy": 0, "enable_retries": 0}
        options["use_local_subchannel_pool"] = int(self.is_alone)
        named = [(f"grpc.{name}", value) for name, value in options.items()]
        channel = grpc.insecure_channel(f"{LOOPBACK}:{self._port}", named)
        self._opened.enter_context(channel)
        method = f"/{numbered.SERVICE}/{numbered.METHOD}"
        self._call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method)

    def _send(self, number: int) -> bytes:
        try:
            # Or it would refuse calls itself, for a second after a worker died in the handshake.
            return self._call(b"%d" % number, timeout=TIMEOUT_SECONDS, wait_for_ready=True)
        except grpc.RpcError as error:
            words = error.details() or ""
            raise Failed(_fault_of(error.code(), words), f"{error.code()}: {words}") from None


class GrpcAlone(Grpc):
    """It shares no connection, or after a failure grpcio may hand it the dead one again."""

    is_alone = True


def _fault_of(code: grpc.StatusCode, words: str) -> Fault:
    """The gateway's own words all name the service or the gateway, and grpcio's neither."""
    if code != grpc.StatusCode.UNAVAILABLE:
        return Fault.OTHER
    if "the service hung up" in words:
        return Fault.BAD_GATEWAY
    return Fault.OTHER if "the service" in words or "the gateway" in words else Fault.CUT
