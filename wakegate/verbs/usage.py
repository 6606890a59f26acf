"""`wakegate usage`"""

import os
from argparse import Namespace
from decimal import Decimal
from urllib.parse import urlencode

from wakegate.client import Client, Document
from wakegate.failures import Invalid
from wakegate.spreadsheet import as_text, print_csv
from wakegate.terminal import print_json, print_table, warn

_MEASURES = ("name", "account", "tier", "plan", "awake_seconds", "wakes", "reserved_seconds")
USAGE_COLUMNS = (
    *(*_MEASURES, "memory_gib_hours_saved", "cost_cents", "charged_cents", "billed_cents"),
    *("opened_at", "retired_at"),
)
LEDGER_COLUMNS = (
    *("serial", "id", "hour", "kind", *_MEASURES),
    *("cost_cents", "credited_cents", "billed_cents", "carry_cents"),
)


def run(options: Namespace) -> None:
    is_ledger = options.ledger or options.after is not None
    given = {key: getattr(options, key) for key in ("name", "since", "until")}
    query = {key: os.fsencode(value) for key, value in given.items() if value}
    client = Client.of(options)
    try:
        if is_ledger:
            answer = _whole_ledger(client, urlencode(query), options.after or 0)
        else:
            answer = client.call("GET", f"usage?{urlencode(query)}")
    except Invalid as invalid:
        flags = {"name": "NAME", "since": "--since", "until": "--until"}
        raise invalid.in_flags(flags) from None
    if hour := answer["whole_since"]:
        warn(f"the ledger has dropped lines from before {hour}")
    rows = answer["lines" if is_ledger else "services"]
    if options.json:
        print_json(answer)
    elif options.csv:
        columns = LEDGER_COLUMNS if is_ledger else USAGE_COLUMNS
        print_csv(columns, ([_cell(key, row[key]) for key in columns] for row in rows))
    elif rows:
        (_print_ledger if is_ledger else _print_usage)(rows)
    else:
        print("The ledger has no such lines." if is_ledger else "Nothing has been measured.")


def _whole_ledger(client: Client, query: str, after: int) -> Document:
    answer = page = client.call("GET", f"usage/ledger?{query}&after={after}")
    while page.pop("more"):
        page = client.call("GET", f"usage/ledger?{query}&after={page['lines'][-1]['serial']}")
        answer["lines"] += page["lines"]
    return answer


def _cell(column: str, value: str | float | None) -> object:
    if not isinstance(value, str):
        return value
    return Decimal(value) if column.endswith("_cents") else as_text(value)


def _print_usage(services: list[Document]) -> None:
    def measures(*some: Document) -> tuple[str, ...]:
        return (
            _span(sum(each["awake_seconds"] for each in some)),
            str(sum(each["wakes"] for each in some)),
            _span(sum(each["reserved_seconds"] for each in some)),
            f"{sum(each['memory_gib_hours_saved'] for each in some):.2f}",
            f"{sum(Decimal(each['cost_cents']) for each in some):.4f}",
            str(sum(each["charged_cents"] for each in some)),
        )

    rows = [
        (
            s["name"] + " (retired)" * bool(s["retired_at"]),
            s["tier"],
            s["plan"] or "-",
            *measures(s),
        )
        for s in services
    ]
    if len(rows) > 1:
        rows.append(("in all", "", "", *measures(*services)))
    money = "COST (CENTS)", "CHARGED (CENTS)"
    print_table(("NAME", "TIER", "PLAN", "AWAKE", "WAKES", "RESERVED", "GIB-H SAVED", *money), rows)


def _print_ledger(lines: list[Document]) -> None:
    rows = [
        (
            *(str(line["serial"]), line["hour"][:16].replace("T", " "), line["name"], line["kind"]),
            *(_span(line["awake_seconds"]), str(line["wakes"]), _span(line["reserved_seconds"])),
            *(str(line[key]) for key in LEDGER_COLUMNS[-4:]),
        )
        for line in lines
    ]
    measures = "AWAKE", "WAKES", "RESERVED", "COST (CENTS)", "CREDITED", "BILLED", "CARRY"
    print_table(("SERIAL", "HOUR (UTC)", "NAME", "KIND", *measures), rows)


def _span(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
