"""Asks for an operation and follows it to its end, also through a restart of policyd."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from wakegate import terminal
from wakegate.client import Body, Client, Document, project_path
from wakegate.failures import BadInput, Failure, NoAnswer, Unreachable

RESTART_SECONDS = 60
"""How long policyd may be away at a time."""
RETRY_SECONDS = 0.1
SEEN_WAIT_SECONDS, UNSEEN_WAIT_SECONDS = 0.2, 5

_STEPS = {
    "prepare": "preparing it",
    "command": "running its release command",
    "start": "starting its copies",
    "drain": "draining the old copies",
}


class Route(NamedTuple):
    method: str
    path: str
    """Below that of the project."""


SCALE, RESIZE, RELEASE = Route("PUT", "scaling"), Route("POST", "resize"), Route("POST", "releases")


def keyed(**fields: object) -> Document:
    """A request that is carried out once, however often it is sent."""
    return {"idempotency_key": secrets.token_hex(16), **fields}


def under_way(view: Document) -> Document | None:
    operation: Document | None = view["operation"]
    return operation if operation and not operation["finished_at"] else None


def carry_out(client: Client, name: str, route: Route, body: Body) -> Document:
    """Gives the operation as it ended, whether well or not."""
    method, path = route.method, f"{project_path(name)}/{route.path}"
    with undoing_nothing(f"scaling {name}"), terminal.progress() as line:
        answer = until_answered(lambda: client.call(method, path, body=body), name, line)
    return follow(client, name, answer["operation"])


def follow(
    client: Client, name: str, operation: Document, owner: str = "", look: str = ""
) -> Document:
    """`owner` is the path above its own, and `look` a command that shows how it went."""
    owner, look = owner or project_path(name), look or f"scaling {name}"
    with undoing_nothing(look), terminal.progress() as line:
        wait = SEEN_WAIT_SECONDS if line.visible else UNSEEN_WAIT_SECONDS
        path = f"{owner}/operations/{operation['id']}?wait={wait}"
        while not operation["finished_at"]:
            line.show(f"{name}: {_STEPS.get(operation['step'], operation['summary'])}")
            try:
                answer = patiently(lambda: client.call("GET", path), name, line, look)
                operation = answer["operation"]
            except BadInput:  # It is not found, and an operation goes only with its project.
                raise Failure(
                    f"{name}: {operation['summary']}: not finished, as {name} was retired"
                ) from None
    return operation


def conclude(name: str, operation: Document, as_json: bool) -> None:
    if as_json:
        terminal.print_json({"operation": operation})
    elif operation["status"] == "succeeded":
        print(terminal.printable(f"{name}: {operation['summary']}: done."), flush=True)
    require_success(name, operation)


def require_success(name: str, operation: Document) -> None:
    if operation["status"] != "succeeded":
        raise Failure(f"{name}: {outcome(operation)}")
    terminal.warn(operation["message"])


def outcome(operation: Document) -> str:
    parts = (operation["summary"], operation["status"], operation["message"])
    return ": ".join(filter(None, parts))


@contextmanager
def undoing_nothing(command_to_look: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        terminal.complain(
            f"stopped waiting, which undoes nothing; see `wakegate {command_to_look}`"
        )
        raise


def until_answered(
    call: Callable[[], Document], name: str, line: terminal.Progress, look: str = ""
) -> Document:
    """For a request that may be sent twice. A policyd that was never there is not waited for."""
    try:
        return call()
    except NoAnswer:
        return patiently(call, name, line, look)


def patiently(
    call: Callable[[], Document], name: str, line: terminal.Progress, look: str = ""
) -> Document:
    look = look or f"scaling {name}"
    deadline = None
    while True:
        try:
            return call()
        except Unreachable as absence:
            deadline = deadline or time.monotonic() + RESTART_SECONDS
            if time.monotonic() > deadline:
                raise Unreachable(
                    f"{absence}\ngave up after {RESTART_SECONDS} s; what policyd had accepted goes"
                    f" on when it is back, as `wakegate {look}` will show"
                ) from None
        line.show("waiting for policyd to come back")
        time.sleep(RETRY_SECONDS)
