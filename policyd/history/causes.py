"""What a wake is put down to."""

from collections.abc import Callable

from policyd.history.wakes import Cause
from policyd.lifecycle.facts import Facts
from policyd.store.projects import Kind, Operation
from protocols.control import Call


def cause_of(
    facts: Facts,
    operation: Operation | None,
    held: bool,
    call: Call | None,
    cause_behind: Callable[[str], Cause | None],
) -> Cause:
    """For one that no command asked for. What would have woken it without traffic comes first."""
    assert facts.settings
    if any(copy.adopted for copy in facts.up):
        return Cause("other", "something before policyd restarted")
    if operation and (facts.wanted or (facts.trial and facts.trial.starting)):
        return _of_operation(operation)
    if facts.wanted:
        return Cause("deploy", "a change of its definition")
    if not facts.settings.sleeps or facts.holds or facts.in_hours:
        return _of_standing_need(facts, operation)
    if held:
        return Cause("traffic", "traffic", call)
    if dependant := next((other.name for other in facts.dependants if other.demanding), None):
        return Cause("dependant", dependant, behind=cause_behind(dependant))
    return Cause("other", "somebody else, outside Wakegate")


def _of_standing_need(facts: Facts, operation: Operation | None) -> Cause:
    if facts.failures.count:
        return Cause("other", "another try, after a start that went wrong")
    if facts.last_crash:
        return Cause("other", "the loss of its last copy")
    if operation:
        return _of_operation(operation)
    if facts.holds:
        return Cause("command", "a `hold` command")
    if facts.settings and facts.settings.sleeps:
        return Cause("hours", "its hours (idle.awake_during)")
    return Cause("other", "Wakegate, since it never sleeps")


def _of_operation(operation: Operation) -> Cause:
    what = "a new release" if operation.kind is Kind.RELEASE else "a change of its settings"
    return Cause("deploy", f"{what} from {operation.actor}")
