"""`wakegate fleet`"""

import textwrap
from argparse import Namespace

from policyd.lifecycle.words import counted, duration
from wakegate.client import Client, Document
from wakegate.sentences import local_time
from wakegate.terminal import (
    paint,
    print_columns,
    print_json,
    print_table,
    printable,
    warn,
)

_STYLES = {"ready": "green", "invited": "dim", "silent": "red", "orphaned": "red"}
_HEADINGS = ("ID", "NAME", "STATE", "SINCE", "SLOTS", "USED", "IDLE", "PROVIDER ID")


def run(options: Namespace) -> None:
    fleet = Client.of(options).call("GET", "fleet")
    if options.json:
        print_json(fleet)
    else:
        show(fleet, options.lines)


def show(fleet: Document, lines: int) -> None:
    print_columns(_summary(fleet), lambda _, column: None if column else "bold")
    _print_hosts(fleet["hosts"])
    _print_nodes(fleet["nodes"])
    if decisions := fleet["history"][:lines]:
        print()
        print_table(("WHEN", "DECISION"), [(local_time(d["at"]), d["text"]) for d in decisions])
    warn(*fleet["problems"])


def _summary(fleet: Document) -> list[tuple[str, str]]:
    rows = [("provider", fleet["provider"] or "none, so nothing is bought or given back")]
    if fleet["provider"]:
        policy = {key: fleet[key] for key in ("floor", "max", "headroom", "tag")} | fleet[
            "settings"
        ]
        rows += [*_pairs("", fleet["details"]), *_pairs("settings", policy)]
        billing = f"{fleet['billing']} may be billing, {fleet['on_their_way']} on their way"
        rows.append(("hosts", billing))
    slots = f"{fleet['used']} of {fleet['slots']} used, {fleet['free']} free"
    rows.append(("slots", f"{slots}, {fleet['waiting']} waiting"))
    return rows + [("last cycle", fleet["reason"])] * bool(fleet["reason"])


def _pairs(heading: str, table: Document) -> list[tuple[str, str]]:
    pairs = (
        f"{key}={value:.10g}s" if isinstance(value, float) else f"{key}={value}"
        for key, value in table.items()
        if value is not None
    )
    lines = textwrap.wrap(" ".join(pairs), 88, break_long_words=False, break_on_hyphens=False)
    return [("" if n else heading, line) for n, line in enumerate(lines)]


def _print_hosts(hosts: list[Document]) -> None:
    print()
    if not hosts:
        print("There are no hosts.")
        return

    def style(row: int, column: int) -> str | None:
        if not row:
            return "bold"
        return _STYLES.get(hosts[row - 1]["state"], "yellow") if column == 2 else None

    print_columns([_HEADINGS, *map(_row, hosts)], style)
    notes = [printable(f"{host['id']}: {host['note']}") for host in hosts if host["note"]]
    if orphans := sum(host["state"] == "orphaned" for host in hosts):
        advice = "End each at the provider; `wakegate fleet forget ID` stops it counting."
        notes.append(paint(f"{counted(orphans, 'orphan')} may still be billing. {advice}", "red"))
    if notes:
        print("", *notes, sep="\n")


def _row(host: Document) -> tuple[str, ...]:
    unknown = "?" if host["state"] in ("ready", "draining", "silent") else "-"
    return (
        *(host["id"], host["name"] or "-", host["state"], local_time(host["since"])),
        *(unknown if host[key] is None else str(host[key]) for key in ("slots", "used")),
        "-" if host["idle_seconds"] is None else duration(round(host["idle_seconds"])),
        host["machine"] or ("-" if host["bought"] else "(not bought)"),
    )


def _print_nodes(nodes: list[Document]) -> None:
    rows = [
        (
            *(node["id"], node["name"], "manager" if node["manager"] else "worker"),
            "down" if not node["ready"] else "cordoned" if node["cordoned"] else "ready",
            *(str(node["slots"]), str(node["used"])),
        )
        for node in nodes
    ]
    if rows:
        print()
        print_table(("OTHER NODE", "NAME", "ROLE", "STATE", "SLOTS", "USED"), rows)
