"""What several verbs say about policyd's answers."""

from datetime import datetime

from wakegate.client import Document
from wakegate.terminal import printable, warn

STATE_STYLES = {
    "asleep": "blue",
    "waking": "yellow",
    "awake": "green",
    "draining": "yellow",
    "stopped": "dim",
    "failed": "red",
}


def sentence(service: Document) -> str:
    return printable(f"{service['name']} is {service['state']}: {service['why']}.")


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def gateway_warnings(gateway: Document) -> list[str]:
    absent = [] if gateway["connected"] else ["no gateway is connected, so traffic wakes nothing"]
    return [*absent, *gateway["problems"]]


def warn_about_gateway(status: Document) -> None:
    warn(*gateway_warnings(status["gateway"]))


def warn_about_services(status: Document) -> None:
    lines = [f"{one['name']}: {text}" for one in status["services"] for text in one["warnings"]]
    for key in ("discovery_problems", "state_problems"):
        lines += status.get(key, [])  # A policyd from before an upgrade has none.
    warn(*lines)
