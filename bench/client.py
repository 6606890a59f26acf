"""Single requests, each on a new connection."""

import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse

from bench.failure import Failure
from bench.programs import LOOPBACK, PATIENCE_SECONDS

HOST = "app.example.com"
_TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_TRUSTING.check_hostname, _TRUSTING.verify_mode = False, ssl.CERT_NONE


@contextmanager
def request(
    port: int,
    method: str,
    path: str,
    headers: Mapping[str, str] = {},
    body: Iterable[bytes] | None = None,
    tls: bool = False,
) -> Iterator[HTTPResponse]:
    """Any outcome but a 200 is a Failure."""
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=PATIENCE_SECONDS)) as connection:
            if tls:
                connection.connect()
                connection.sock = _TRUSTING.wrap_socket(connection.sock, server_hostname=HOST)
            connection.request(method, path, body, {"Host": HOST, **headers})
            with connection.getresponse() as response:
                if response.status != 200:
                    raise Failure(f"{method} {path} got {response.status} {response.reason}")
                yield response
    except (OSError, HTTPException) as error:
        raise Failure(f"{method} {path} failed: {error!r}") from None


def get(port: int, path: str, headers: Mapping[str, str] = {}) -> bytes:
    with request(port, "GET", path, headers) as response:
        return response.read()
