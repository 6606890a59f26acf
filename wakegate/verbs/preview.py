"""`wakegate preview`"""

from argparse import Namespace
from collections.abc import Callable

from wakegate.client import Client, Document, project_path
from wakegate.failures import Invalid
from wakegate.operations import follow, require_success, undoing_nothing, until_answered
from wakegate.sentences import local_time
from wakegate.terminal import print_json, print_table, printable, progress


def run(options: Namespace) -> None:
    act, show = _ACTIONS[options.action]
    try:
        answer = act(Client.of(options), f"{project_path(options.project)}/previews", options)
    except Invalid as invalid:
        flags = {"preview": "NAME", "image": "--image"}
        raise invalid.in_flags(flags) from None
    (print_json if options.json else show)(answer)


def _up(client: Client, previews: str, options: Namespace) -> Document:
    path, service = f"{previews}/{options.name}", f"{options.project}.{options.name}"
    while True:
        answer = _ask(client, "PUT", path, options, {"image": options.image})
        look = f"preview list {options.project}"
        operation = follow(client, service, answer["operation"], path, look)
        if operation.get("superseded"):  # By the operator's reload.
            continue
        require_success(service, operation)
        if not answer["joined"]:  # Or else the tag may have been pushed since that one began.
            return _ask(client, "GET", path, options)


def _down(client: Client, previews: str, options: Namespace) -> Document:
    return _ask(client, "DELETE", f"{previews}/{options.name}", options)


def _list(client: Client, previews: str, options: Namespace) -> Document:
    return client.call("GET", previews)


def _ask(
    client: Client, method: str, path: str, options: Namespace, body: Document | None = None
) -> Document:
    """Each may be sent twice. policyd bounds what it waits for."""
    service, look = f"{options.project}.{options.name}", f"preview list {options.project}"
    with undoing_nothing(look), progress() as line:

        def call() -> Document:
            return client.call(method, path, lambda: line.show(f"waiting for {service}"), body)

        return until_answered(call, service, line, look)


def _print_url(preview: Document) -> None:
    """Alone on standard output, for a script to take."""
    print(printable(preview["url"] or ""))


def _print_gone(answer: Document) -> None:
    print(printable(f"{answer['name']} is {'down' if answer['existed'] else 'not up'}."))


def _print_list(answer: Document) -> None:
    rows = [
        (p["name"], p["state"], p["url"] or "-", p["image"] or "-", local_time(p["expires_at"]))
        for p in answer["previews"]
    ]
    if rows:
        print_table(("NAME", "STATE", "URL", "IMAGE", "EXPIRES"), rows)
    else:
        print("There are no previews.")


_ACTIONS: dict[
    str, tuple[Callable[[Client, str, Namespace], Document], Callable[[Document], None]]
] = {"up": (_up, _print_url), "down": (_down, _print_gone), "list": (_list, _print_list)}
