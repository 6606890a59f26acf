"""Serves /openapi.json. Another process makes it, since here that would hold up every wake."""

import sys
from subprocess import DEVNULL

import trio
from fastapi import FastAPI, Request, Response

MAKE_SECONDS = 60

_COMMAND = (sys.executable, "-P", "-m", "policyd.api.document")


def add_document_route(app: FastAPI) -> None:
    document, making = b"", trio.Lock()

    async def openapi(_: Request) -> Response:
        nonlocal document
        async with making:
            if not document:
                with trio.fail_after(MAKE_SECONDS):
                    made = await trio.run_process(_COMMAND, stdin=DEVNULL, capture_stdout=True)
                document = made.stdout
        return Response(document, media_type="application/json")

    app.add_route("/openapi.json", openapi, include_in_schema=False)
