"""Usage, as the API shows it. Money is never a float."""

from datetime import UTC, datetime, timedelta
from typing import Any

from policyd.api.lazy import View
from policyd.metering.accounts import Kind, Line, Tally
from policyd.metering.hours import HOUR
from policyd.metering.prices import as_cents
from policyd.metering.reports import Usage

EPOCH = datetime.fromtimestamp(0, UTC)


class _Measured(View):
    name: str
    account: str
    """Tells it from an earlier or later service of that name."""
    tier: str
    plan: str | None
    awake_seconds: float
    wakes: int
    reserved_seconds: float
    cost_cents: str
    """What was measured, as a decimal rounded down to six places."""


class UsageView(_Measured):
    memory_gib_hours_saved: float
    charged_cents: int
    """The whole cents of that, with the carry, were the open hour to end now."""
    billed_cents: int
    """The sum of its lines in the ledger."""
    opened_at: datetime
    retired_at: datetime | None


class UsageList(View):
    services: list[UsageView]
    at: datetime
    whole_since: datetime | None
    """Set if a part of the period is older than the ledger, which is whole from this hour on."""


class LineView(_Measured):
    serial: int
    id: str
    """No other line has it, ever."""
    hour: datetime
    kind: Kind
    credited_cents: int
    """The hour's advance."""
    billed_cents: int
    """Below zero if the advance was more than the hour came to."""
    carry_cents: str


class Ledger(View):
    lines: list[LineView]
    more: bool
    """Whether to ask again, after the last serial."""
    whole_since: datetime | None
    """Set if lines that were asked for may have been dropped. None has been from this hour on."""


def time_of(wall: int) -> datetime:
    return EPOCH + timedelta(milliseconds=wall)


def usage_view(usage: Usage) -> UsageView:
    account, used = usage.account, usage.used
    return UsageView(
        name=account.name,
        account=account.id,
        tier=account.level.tier,
        plan=account.level.plan,
        **_figures(used),
        memory_gib_hours_saved=round(used.saved / (1024 * HOUR), 9),
        charged_cents=usage.charged,
        billed_cents=usage.billed,
        opened_at=time_of(account.opened_at),
        retired_at=None if account.retired_at is None else time_of(account.retired_at),
    )


def line_view(serial: int, line: Line) -> LineView:
    hour = time_of(line.hour * HOUR)
    return LineView(
        serial=serial,
        id=f"{line.account}-{hour:%Y%m%d%H}-{line.kind}",
        hour=hour,
        kind=line.kind,
        name=line.name,
        account=line.account,
        tier=line.tier,
        plan=line.plan,
        **_figures(line.used),
        credited_cents=line.credited,
        billed_cents=line.cents,
        carry_cents=as_cents(line.carry),
    )


def _figures(used: Tally) -> dict[str, Any]:
    return {
        "awake_seconds": used.awake_ms / 1000,
        "wakes": used.wakes,
        "reserved_seconds": used.reserved_ms / 1000,
        "cost_cents": as_cents(used.cost),
    }
