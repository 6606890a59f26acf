"""The tables that say when a service sleeps, and how."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from policyd.settings.hours import WeeklyHours
from policyd.settings.network import Methods, Networks, OneOrMore, PathPattern, ProbePath, listed
from policyd.settings.table import Table
from policyd.settings.values import DAY, Command, Duration, Place, Text, Word, lasting, whole

MAX_BODY_BYTES = 4096
MAX_PAGE_BYTES = 256 * 2**10


def _short(body: str) -> str:
    if len(body.encode()) > MAX_BODY_BYTES:
        raise ValueError(f"allowed {MAX_BODY_BYTES} bytes")
    return body


class Ignore(Table):
    """Requests that neither wake the service nor keep it awake. All that is given must match."""

    path: PathPattern | None = None
    """The path, without its query. * stands for any text."""
    user_agent: Word | None = None
    """The User-Agent, in any letter case. * stands for any text."""
    method: Methods = ()
    """A method or a list. Unset: GET and HEAD."""
    source: Networks = ()
    """The client's address or network, or a list."""
    status: Annotated[int, whole(200, 599)] = 503
    """The status of the reply while the service is asleep."""
    body: Annotated[Text, AfterValidator(_short)] | None = None
    """The text of that reply."""


class Busy(Table):
    """How the app vetoes sleep: one of http, command and cpu_millicores."""

    http: ProbePath | None = None
    """A path that answers GET with 2xx while it is busy, and with 4xx when it is not."""
    command: Command | None = None
    """A command that exits with 0 while it is busy, and with 1 when it is not."""
    cpu_millicores: Annotated[int, whole(1, 2**20)] | None = None
    """It is busy while it uses more CPU than this; 1000 is one core."""
    timeout: Annotated[Duration, lasting(0.001, 900)] = 5
    """The limit on one probe. With no answer, it counts as busy."""
    period: Annotated[Duration, lasting(0.1, DAY)] = 2
    """The time between probes of a busy copy, and that over which CPU is measured."""


class IdlePolicy(Table):
    """The keys of idle that a project's owner may set. None names a command or a file."""

    enabled: bool = False
    """Whether it sleeps at all."""
    idle_seconds: Duration = 300
    """The quiet time before it sleeps: limits.min_idle_seconds to 86400."""
    wake_seconds: Duration = 30
    """How long a request may wait: 1 to limits.max_wake_seconds."""
    max_requests: Annotated[int, whole(1, 1024)] = 256
    """How many requests may wait."""
    no_background_work: bool = False
    """Confirms that the app does nothing between requests that must not be cut off."""
    stateful: bool = False
    """Confirms that the app may be stopped although it keeps data."""
    with_scaling: bool = False
    """Lets it sleep although it has several copies, or automation."""
    mode: Literal["stop", "freeze"] = "stop"
    """A frozen copy keeps its memory, uses no CPU, and wakes at once."""
    stop_after: Annotated[Duration, lasting(0.1, 365 * DAY)] | None = None
    """How long a copy stays frozen before it is stopped. Unset: for ever."""


class Idle(IdlePolicy):
    """When the service sleeps, and how traffic waits for it."""

    ignore: Annotated[tuple[Ignore, ...], BeforeValidator(listed)] = ()
    """Rules for requests that do not count, such as a monitor's."""
    waiting_page_after: Annotated[Duration, lasting(0, DAY)] | None = None
    """How long a browser's page load is held before it gets a page that reloads when ready."""
    waiting_page: Place | None = None
    """An HTML file in place of that page."""
    busy: Busy | None = None
    awake_during: OneOrMore[WeeklyHours] = ()
    """When it is awake in any case, such as "Mon-Fri 08:00-18:00 Europe/Berlin"."""
    wake_on: Literal["connect", "data"] = "connect"
    """For TCP: with "data", a connection counts only from its first byte."""
    close_quiet_after: Annotated[Duration, lasting(0.1, 365 * DAY)] | None = None
    """For TCP: a connection that carries nothing for this long is closed."""
