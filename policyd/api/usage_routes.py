"""The routes that show usage and its ledger."""

from datetime import datetime, timedelta
from typing import Annotated

from fastapi import FastAPI, Query
from pydantic import AwareDatetime, BaseModel, Field

from policyd.api import usage_views as views
from policyd.api.callers import Caller, Calling, NoProject, for_role
from policyd.api.parts import Parts
from policyd.api.problems import bad_field
from policyd.metering import reports
from policyd.metering.accounts import NOTHING
from policyd.metering.book import Book
from policyd.metering.hours import HOUR
from policyd.metering.meter import pace
from policyd.store.usage import Selection
from policyd.tokens import Role

MAX_PAGE = 1000


# Not a View: built late, a parameter would raise a warning that FastAPI only silences at first.
class UsageQuery(BaseModel):
    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """A service, with its previews."""
    since: AwareDatetime | None = None
    """The first hour."""
    until: AwareDatetime | None = None
    """The first hour that is left out."""


class LedgerQuery(UsageQuery):
    after: Annotated[int, Field(ge=0, le=2**53)] = 0
    """The serial of the last line that the caller has."""
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = MAX_PAGE


def add_usage_routes(app: FastAPI, parts: Parts) -> None:
    meter, store = parts.meter, parts.meter.store
    members = for_role(Role.MEMBER, Role.AGENT)

    def is_ours(usage: reports.Usage) -> bool:
        service = parts.definitions.services.settings.services.get(usage.account.name)
        return not service or service.runtime != "upstream" or usage.used != NOTHING

    def whole_since(wanted: Selection, after: int = 0) -> datetime | None:
        hour = store.whole_since(after)
        return None if hour is None or hour <= wanted.since else views.time_of(hour * HOUR)

    @app.get("/api/v1/usage", openapi_extra=members)
    async def show_usage(caller: Calling, query: Annotated[UsageQuery, Query()]) -> views.UsageList:
        """Up to this moment, for each service that the caller may see, retired or not."""
        is_period = bool(query.since or query.until)
        async with meter.reading() as book:
            wanted = await selection(book, caller, query)
            found = await (reports.in_period if is_period else reports.totals)(book, store, wanted)
            at = views.time_of(book.now + book.clock.offset)
        found.sort(key=lambda usage: usage.account.name)
        shown = []
        for count, usage in enumerate(filter(is_ours, found)):
            shown.append(views.usage_view(usage))
            await pace(count)
        whole = whole_since(wanted) if is_period else None
        return views.UsageList(services=shown, at=at, whole_since=whole)

    @app.get("/api/v1/usage/ledger", openapi_extra=members)
    async def show_ledger(caller: Calling, query: Annotated[LedgerQuery, Query()]) -> views.Ledger:
        """Lines are only ever added, each with a higher serial."""
        async with meter.reading() as book:
            wanted = await selection(book, caller, query)
        lines = await reports.ledger(store, wanted, query.after, query.limit + 1)
        await meter.sync()  # No power cut may take back a line that somebody has imported.
        return views.Ledger(
            lines=[views.line_view(*each) for each in lines[: query.limit]],
            more=len(lines) > query.limit,
            whole_since=whole_since(wanted, query.after),
        )

    async def selection(book: Book, caller: Caller, query: UsageQuery) -> Selection:
        wanted = Selection(name=query.name)
        if query.since:
            wanted = wanted._replace(since=_hour("since", query.since))
        if query.until:
            wanted = wanted._replace(until=_hour("until", query.until))
        if wanted.until <= wanted.since:
            raise bad_field("until", "allowed a time after that of since")
        caller.confirm()
        if not caller.is_operator:
            account = book.accounts.get(project := caller.project or "")
            if not account or account.level.retired:
                raise NoProject(project)
            wanted = wanted._replace(project=account.id)
        if query.name and not await reports.accounts(book, store, wanted):
            raise NoProject(query.name)
        return wanted


def _hour(field: str, moment: datetime) -> int:
    hour, rest = divmod(moment - views.EPOCH, timedelta(hours=1))
    if rest:
        raise bad_field(field, "allowed the start of a UTC hour, since usage is kept by the hour")
    return hour
