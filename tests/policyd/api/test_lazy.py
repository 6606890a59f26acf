import httpx
from fastapi import FastAPI

from policyd.api.lazy import LazyRoute, View


async def test_a_route_and_its_view_are_built_only_when_its_path_is_asked_for():
    class Count(View):
        n: int

    app, built = FastAPI(), []
    app.router.route_class = LazyRoute

    async def count(n: int) -> Count:
        return Count(n=n)

    for path in ("/first/{n}", "/second/{n}"):
        app.get(path, generate_unique_id_function=lambda r: built.append(r.path) or r.path)(count)
    assert not built and not Count.__pydantic_complete__
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://x") as api:
        assert (await api.post("/second/2")).status_code == 405
        assert (await api.get("/second/2")).json() == {"n": 2}
        assert (await api.get("/second/two")).status_code == 422
    assert built == ["/second/{n}"]
