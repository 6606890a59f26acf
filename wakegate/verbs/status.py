"""`wakegate status`"""

import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from protocols.preview_names import is_preview, project_of
from wakegate.client import Client, Document
from wakegate.sentences import STATE_STYLES, warn_about_gateway, warn_about_services
from wakegate.terminal import is_lively, print_columns, print_json, print_table
from wakegate.wake_words import story

MAX_SLEEPING_PREVIEWS = 5
_HEADINGS = ("NAME", "STATE", "COPIES", "ROUTES", "IN FLIGHT", "HELD", "PROBE")


def run(options: Namespace) -> None:
    if options.watch:
        _watch(options)
        return
    status = Client.of(options).status(options.name)
    if options.json:
        print_json(status)
        return
    if not status["services"]:
        print("There are no services.")
    elif options.name:
        _print_detail(status["services"][0])
    else:
        _print_table(status["services"])
    if not options.name:
        _print_gateways(status["gateway"].get("workers", []))  # An older policyd lists none.
    sys.stdout.flush()
    if not options.name:
        warn_about_services(status)
    warn_about_gateway(status)


def _watch(options: Namespace) -> None:
    from wakegate.watch import changes, feed, screen  # A plain `status` would wait for them.

    pictures = feed.pictures(Client.of(options), options.name)
    if is_lively(sys.stdout) and not options.json:
        screen.keep_drawn(pictures, _detail)
    else:
        changes.print_changes(pictures, options.json)


def _print_table(services: list[Document]) -> None:
    rows = [_HEADINGS, *_rows(services)]

    def style(row: int, column: int) -> str | None:
        return "bold" if row == 0 else STATE_STYLES.get(rows[row][1]) if column == 1 else None

    print_columns(rows, style)


def _print_gateways(workers: list[Document]) -> None:
    """Only where there is more than one machine."""
    if not any(worker["address"] for worker in workers):
        return
    rows = []
    for worker in workers:
        state, left = "connected" if worker["connected"] else "cut off", worker["lease_seconds"]
        lease = "-" if left is None else f"{left:.0f} s"
        rows.append((worker["name"], worker["address"] or "this machine", state, lease))
    print()
    print_table(("GATEWAY", "FROM", "STATE", "LEASE"), rows)


def _rows(services: list[Document]) -> Iterator[tuple[str, ...]]:
    """A project's sleeping previews share a row, if there are many."""
    idle = defaultdict[str, list[Document]](list)
    for service in services:
        if is_preview(service["name"]) and service["state"] == "asleep" and not service["held"]:
            idle[project_of(service["name"])].append(service)
    many = {project: own for project, own in idle.items() if len(own) > MAX_SLEEPING_PREVIEWS}
    folded = {service["name"] for own in many.values() for service in own}
    for service in services:
        project = project_of(service["name"])
        if service["name"] not in folded:
            yield _row(service)
        elif service is many[project][-1]:
            told = f"{len(many[project])} previews; see `wakegate preview list {project}`"
            yield f"{project}.*", "asleep", "-", told, "0", "0", "-"


def _row(service: Document) -> tuple[str, ...]:
    passed = {copy["probe"] for copy in service["copies"] if copy["phase"] == "ready"}
    return (
        service["name"],
        service["state"],
        _pool(service),
        ", ".join(service["routes"]) or "-",
        str(service["in_flight"]),
        str(service["held"]),
        ", ".join(sorted(passed)) or "-",
    )


def _pool(service: Document) -> str:
    ready = sum(copy["phase"] == "ready" for copy in service["copies"])
    desired = service.get("desired_copies", 1)  # A policyd from before an upgrade has one.
    return f"{ready}/{desired}"


def _detail(service: Document) -> list[tuple[str, str]]:
    rows = [
        ("name", service["name"]),
        ("state", service["state"]),
        ("why", service["why"]),
        *story(service),
        ("copies", f"{_pool(service)} ready"),
        ("protocol", service["protocol"] or "-"),
        ("routes", ", ".join(service["routes"]) or "-"),
        ("sleeps", "when idle" if service["sleeps"] else "never"),
        ("in flight", str(service["in_flight"])),
        ("held", str(service["held"])),
    ]
    if certificate := service["certificate"]:
        rows.append(("certificate", ", ".join(certificate["names"]) or "-"))
        rows.append(("  expires", certificate["expires"]))
    for copy in service["copies"]:
        took = copy["start_seconds"]
        facts = {
            "address": copy["address"],
            "probe": copy["probe"],
            "start took": took and f"{took:.3f} s",
        } | copy["runtime"]
        rows.append(("copy", f"{copy['id']}, {copy['phase']}"))
        rows += [(f"  {key}", str(value)) for key, value in facts.items() if value]
    return rows


def _print_detail(service: Document) -> None:
    def style(row: int, column: int) -> str | None:
        return "dim" if column == 0 else STATE_STYLES.get(service["state"]) if row == 1 else None

    print_columns(_detail(service), style)
