"""Control messages, as a transcript shows them."""

from protocols.control import Activity, Amendment, Message, Pool, Report, Routes, Seal


class said:
    """It is put into words only if there is a transcript."""

    def __init__(self, message: Message) -> None:
        self._message = message

    def __str__(self) -> str:
        match message := self._message:
            case Pool():
                members = " ".join(member.copy for member in message.members)
                return f"pool {message.service} #{message.epoch} [{members}] {message.closed or ''}"
            case Seal():
                return f"seal {message.service} #{message.epoch} count={message.count}"
            case Activity():
                return "report " + "; ".join(map(_report, message.reports))
            case Routes() | Amendment():
                names = " ".join(route.service for route in message.routes)
                return f"{type(message).__name__.lower()} [{names}]"
        return type(message).__name__.lower()


def _report(report: Report) -> str:
    facts = {
        "count": report.count,
        "held": report.held,
        "in_flight": report.in_flight,
        "unreachable": sorted(report.unreachable),
        "sealed": report.sealed,
    }
    told = " ".join(f"{name}={value}" for name, value in facts.items() if value)
    return f"{report.service} #{report.epoch} {told}"
