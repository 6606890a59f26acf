"""What every test of a fault looks at."""

from contextlib import contextmanager

from tests.e2e.api import ok
from tests.e2e.clients import Writes, was_held
from tests.support.waiting import until


@contextmanager
def undisturbed(service):
    """Writes to it all the while. None may fail, repeat or wait, and one copy takes them all."""
    service.until("awake")
    service.request("/", headers={"User-Agent": "wakegate-probe"}).json()  # The gateway knows too.
    with Writes(service) as writes:
        writes.go_on(2)
        yield writes
        writes.go_on(2)
    assert not any(map(was_held, writes.replies))
    assert list(writes.pids) == service.running() and len(service.events("start")) == 1


def problems(wakegate):
    """What `wakegate status` warns of in the state folder."""
    return "\n".join(ok(wakegate.api.get("services"))["state_problems"])


def logged(wakegate, words):
    until(lambda: words in wakegate.log())
