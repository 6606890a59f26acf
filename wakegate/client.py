"""Calls policyd's API. It uses http.client, because a richer one takes longer to import."""

import http.client
import json
import os
import select
import socket
import ssl
from argparse import Namespace
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

from wakegate.endpoints import Local, Remote, from_environment
from wakegate.failures import BadInput, Failure, Forbidden, Invalid, NoAnswer, Unauthorized

ANSWER_SECONDS = 10
TICK_SECONDS = 0.1
MAX_ANSWER_BYTES = 64 * 2**20

Document = dict[str, Any]
Body = Document | bytes
Tick = Callable[[], None]


def service_path(name: str) -> str:
    return f"services/{segment(name)}"


def project_path(name: str) -> str:
    return f"projects/{segment(name)}"


def segment(text: str) -> str:
    return quote(os.fsencode(text), safe="")


class Client:
    """Raises a Failure for any answer but success, and Unreachable for none."""

    def __init__(self, endpoint: Local | Remote, token: str = "") -> None:
        self._endpoint, self._token = endpoint, token

    @classmethod
    def of(cls, options: Namespace) -> "Client":
        """For the policyd that the user means."""
        return cls(*from_environment(options.state_dir))

    def status(self, name: str | None = None) -> Document:
        return self.call("GET", service_path(name) if name else "services")

    def scaling(self, name: str) -> Document:
        return self.call("GET", f"{project_path(name)}/scaling")

    def link(self, port: int | None = None) -> Document:
        """One that signs a browser in to the dashboard."""
        made = self.call("POST", "links", body={"port": port})
        url = f"{self._endpoint.url or made['origin']}/dashboard/#code={made['code']}"
        return {"url": url, "expires_at": made["expires_at"]}

    def call(
        self, method: str, path: str, tick: Tick | None = None, body: Body | None = None
    ) -> Document:
        with closing(self.stream(method, path, tick, body=body)) as chunks:
            return _document(chunks, self._endpoint.variable)

    def stream(
        self,
        method: str,
        path: str,
        tick: Tick | None = None,
        endless: bool = False,
        body: Body | None = None,
    ) -> Generator[bytes, None, None]:
        """The answer's body as it comes.

        With `tick`, the answer may take as long as it needs, and `tick` is called meanwhile.
        An `endless` one may pause for any time.
        """
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        if body is not None:
            headers["Content-Type"] = "application/json"
        payload = json.dumps(body).encode() if isinstance(body, dict) else body
        with self._connection() as connection:
            connection.request(method, f"{self._endpoint.prefix}/api/v1/{path}", payload, headers)
            channel = connection.sock
            with http.client.HTTPResponse(channel) as response:
                while tick and not _has_begun(response, channel):
                    tick()
                response.begin()
                if response.status >= 300:
                    raise self._refusal(response)
                if endless:
                    channel.settimeout(None)
                yield from iter(response.read1, b"")
                if endless or response.length:
                    raise http.client.IncompleteRead(b"")

    @contextmanager
    def _connection(self) -> Iterator[http.client.HTTPConnection]:
        with closing(self._endpoint.connect(ANSWER_SECONDS)) as connection:
            try:
                yield connection
            except TimeoutError:
                raise NoAnswer(f"policyd did not answer within {ANSWER_SECONDS} s") from None
            except (OSError, http.client.HTTPException):
                raise NoAnswer("policyd went away before it had finished answering") from None

    def _refusal(self, response: http.client.HTTPResponse) -> Failure:
        status, url = response.status, self._endpoint.variable
        if status < 400:
            return Failure(f"the answer is a redirect, which is not followed; mend {url}")
        if response.headers.get_content_type() != "application/problem+json":
            if status in (502, 503, 504):
                return NoAnswer(f"a proxy could not reach policyd (status {status})")
            see = "its log" if status >= 500 else f"whether {url} is right"
            return Failure(f"policyd answered with status {status}; see {see}")
        problem = _document(iter(response.read1, b""), url)
        detail = self._discreet(problem.get("detail", f"status {status}"))
        if status == 422:
            errors = problem.get("errors", [])
            return Invalid(detail, [(e["field"], self._discreet(e["message"])) for e in errors])
        if status == 401:
            return Unauthorized(f"$WAKEGATE_TOKEN was refused: {detail}")
        return {403: Forbidden, 404: BadInput}.get(status, Failure)(detail)

    def _discreet(self, text: str) -> str:
        """An answer may quote what was sent."""
        return text.replace(self._token, "$WAKEGATE_TOKEN") if self._token else text


def _has_begun(response: http.client.HTTPResponse, channel: socket.socket) -> bool:
    """Waits one tick. Under TLS, what makes a socket readable may be only a session ticket."""
    if not select.select([channel], [], [], TICK_SECONDS)[0]:
        return False
    channel.setblocking(False)
    try:
        response.fp.peek()
    except ssl.SSLWantReadError:
        return False
    finally:
        channel.settimeout(ANSWER_SECONDS)
    return True


def _document(chunks: Iterable[bytes], url: str) -> Document:
    text = bytearray()
    for chunk in chunks:
        text += chunk
        if len(text) > MAX_ANSWER_BYTES:
            raise Failure(f"the answer is longer than {MAX_ANSWER_BYTES >> 20} MiB")
    try:
        document = json.loads(text)
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise Failure(f"what answered is not Wakegate's API; see whether {url} is right")
    return document
