"""The table for the REST API on TCP."""

from policyd.settings.network import Listeners
from policyd.settings.security import TlsFiles
from policyd.settings.table import Table


class ApiSettings(Table):
    """The API is always on api.sock. This puts it on TCP too, for those with a token."""

    listen: Listeners = ()
    """An address or a list."""
    tls: TlsFiles | None = None
    """Needed unless every address is loopback."""
    metrics: Listeners = ()
    """Where policyd serves /metrics and /healthz, with no token and no TLS."""
