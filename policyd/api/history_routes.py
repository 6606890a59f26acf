"""The routes that show what woke a service, and when it was awake."""

from typing import Annotated

from fastapi import FastAPI, Query

from policyd.api.callers import Calling, for_role
from policyd.api.history_views import Timeline, Wakes
from policyd.api.parts import Parts
from policyd.api.service_routes import known
from policyd.api.sight import Sight
from policyd.history.track import MAX_AGE_SECONDS
from policyd.store.history import MAX_WAKES_EACH
from policyd.tokens import Role


def add_history_routes(app: FastAPI, parts: Parts) -> None:
    members = for_role(Role.MEMBER)

    @app.get("/api/v1/services/{name}/wakes", openapi_extra=members)
    async def list_wakes(
        name: str, caller: Calling, limit: Annotated[int, Query(ge=1, le=MAX_WAKES_EACH)] = 20
    ) -> Wakes:
        """What caused each of its latest wakes, and where the time went."""
        return Wakes(wakes=Sight(parts, caller).wakes(known(parts, name, caller), limit))

    @app.get("/api/v1/services/{name}/timeline", openapi_extra=members)
    async def show_timeline(
        name: str,
        caller: Calling,
        hours: Annotated[float, Query(gt=0, le=MAX_AGE_SECONDS // 3600)] = 24,
    ) -> Timeline:
        """When it was awake."""
        return Sight(parts, caller).timeline(known(parts, name, caller), hours)
