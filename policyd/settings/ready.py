"""The table that says when a copy is ready."""

from typing import Annotated

from policyd.settings.network import ProbePath
from policyd.settings.table import Table
from policyd.settings.values import DAY, Command, Duration, Trimmed, lasting, whole


class Ready(Table):
    """How to tell that a copy can serve: at most one of http, tcp, grpc and command."""

    http: ProbePath | None = None
    """A path that must answer GET with 200 to 399."""
    tcp: bool = False
    """The port must accept a connection."""
    grpc: Trimmed | None = None
    """A service that gRPC's health check must call SERVING; "" is the whole server."""
    command: Command | None = None
    """A command that must exit with 0."""
    timeout: Annotated[Duration, lasting(0.001, 900)] | None = None
    """The limit on one probe. Unset: 5 s, or none for the default probe."""
    period: Annotated[Duration, lasting(0.001, DAY)] = 5
    """The time between probes of a copy that is awake."""
    successes: Annotated[int, whole(1, 100)] = 1
    """Passes in a row that make a copy ready."""
    failures: Annotated[int, whole(1, 100)] = 3
    """Failures in a row that take a copy out of the pool."""

    @property
    def explicit(self) -> bool:
        return bool(self.http or self.tcp or self.command) or self.grpc is not None
