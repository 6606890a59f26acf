"""The two ways to policyd: the socket in its state folder, and a URL."""

import http.client
import ipaddress
import os
import re
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from protocols.pasted import unquoted
from wakegate.failures import BadInput, Unreachable
from wakegate.state import API_SOCKET, StateFolder

SYSTEMD_MARK = Path("/run/systemd/system")
KEEPALIVE_SECONDS = 15


class Local:
    url, prefix, variable = "", "", "$WAKEGATE_URL"

    def __init__(self, state: StateFolder) -> None:
        self._state = state.to_reach("policyd")

    def connect(self, seconds: float) -> http.client.HTTPConnection:
        where = self._state.path
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(seconds)
            try:
                channel.connect(self._state.address(API_SOCKET))
            except (FileNotFoundError, ConnectionRefusedError):
                how = (
                    "`systemctl start wakegate-policyd`"
                    if self._state.is_systems and SYSTEMD_MARK.is_dir()
                    else "`wakegate run`, or name its folder with --state-dir"
                )
                raise Unreachable(
                    f"policyd is not running on {where}; start it with {how}"
                ) from None
            except OSError as error:
                raise Unreachable(f"cannot reach policyd on {where}: {error.strerror}") from None
            connection = http.client.HTTPConnection("policyd")
            connection.sock = channel.dup()
            return connection


class Remote:
    """http.client follows no redirect and heeds no proxy, so the token goes nowhere else."""

    def __init__(self, url: str, variable: str = "$WAKEGATE_URL") -> None:
        self.variable = variable
        try:
            parts = urlsplit(url)
            self._host = (parts.hostname or "").encode("idna").decode()
            self._port = parts.port or (443 if parts.scheme == "https" else 80)
            fits = parts.scheme in ("http", "https") and re.fullmatch(r"[!-~]+", self._host)
        except ValueError:
            fits = False
        # It is not shown, since a password or the token may have been put in it.
        if not fits or re.search(r"[@?#\s]", url) or not re.fullmatch(r"[!-~]*", parts.path):
            raise BadInput(f"{variable}: allowed https://HOST[:PORT][/PATH], and nothing more")
        if parts.scheme == "http" and not _is_loopback(self._host):
            raise BadInput(f"{variable}: a token goes over http only to loopback; use https")
        self.prefix = parts.path.rstrip("/").removesuffix("/api/v1")
        self._shown = f"{parts.scheme}://{parts.netloc}"
        self.url = self._shown + self.prefix
        self._tls = _trusting(setting("WAKEGATE_CA")) if parts.scheme == "https" else None

    def connect(self, seconds: float) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=seconds, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, seconds)
        )
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise Unreachable(f"cannot reach policyd at {self._shown}: {_cause(error)}") from None
        # A hold, or a log that is followed, may be silent for hours.
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            connection.sock.setsockopt(socket.IPPROTO_TCP, option, KEEPALIVE_SECONDS)
        return connection


def from_environment(state_dir: Path | None) -> tuple[Local | Remote, str]:
    """Where to ask, and the token to present; it is empty for none."""
    url, token = setting("WAKEGATE_URL"), setting("WAKEGATE_TOKEN")
    if not re.fullmatch(r"[!-~]*", token):
        raise BadInput("$WAKEGATE_TOKEN: allowed only the secret that `token create` printed")
    if not url:
        return Local(StateFolder(state_dir)), token
    if state_dir:
        raise BadInput("--state-dir and $WAKEGATE_URL each name a policyd; leave one out")
    if not token:
        raise BadInput("$WAKEGATE_URL needs $WAKEGATE_TOKEN; `wakegate token create` makes one")
    return Remote(url), token


def setting(variable: str) -> str:
    """Empty if it is not set."""
    return unquoted(os.environ.get(variable, ""))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trusting(authorities: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authorities or None)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadInput(f"$WAKEGATE_CA: cannot use {authorities}: {cause}") from None


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')});"
            " $WAKEGATE_CA can name a file with your own authority"
        )
    if isinstance(error, ssl.SSLError):
        return f"no TLS connection could be made ({error.reason})"
    return error.strerror or "it did not answer in time"
