"""How soon a crowd that waited for a wake is answered."""

from dataclasses import replace

from bench import cores, load, peers, proxies
from bench.apps import fast
from bench.failure import Failure
from bench.plan import Plan
from bench.report import Panel, Result, Row, spread
from bench.rounds import alternate
from bench.works import PAGES, WORKS

PROGRAMS = ("cc", "taskset")
ROUNDS = 9
REQUESTS = 1024
CROWD = replace(PAGES, connections=REQUESTS, at_once=REQUESTS)
START_MS = 500
"""Time enough for the gateway to have read every request."""
MOST_MS = 100


def measure(plan: Plan) -> Result:
    rounds = 1 if plan.quick else ROUNDS
    start_ms = 2 * START_MS if plan.quick else START_MS  # A quick run may have a busy machine.
    samples = alternate({"Wakegate": lambda: _released(start_ms), "direct": _direct}, rounds)
    ours = samples["Wakegate"]
    title = f"{REQUESTS:,} held requests"
    row = Row(
        measure=f"**{title}**: from readiness to the last reply",
        wakegate=spread(ours, "ms"),
        baseline=f"direct {spread(samples['direct'], 'ms')}",
        result=f"{max(ours):.1f} ms at worst",
        target=f"within {MOST_MS} ms",
        met=max(ours) <= MOST_MS,
    )
    note = f"Held: rounds: {rounds}, each the first wake of a new Wakegate."
    return Result([row], [note], dict(samples), [Panel(title, "ms", samples)])


def _released(start_ms: int) -> float:
    app = cores.on(cores.other(), fast.command(start_ms))
    service = {"command": app, **proxies.sleepy(max_requests=REQUESTS)}
    with proxies.wakegate_for(service) as proxy, load.towards(proxy.port, CROWD) as crowd:
        cores.pin(proxy.pids, cores.MEASURED)
        spell = crowd.exactly(REQUESTS)
        listening_at = fast.facts(proxy.port).listening_at
    if spell.all_sent_at >= listening_at:
        raise Failure("the app was listening before all the requests had been sent")
    return 1000 * (spell.ended_at - listening_at)


def _direct() -> float:
    with (
        peers.PEERS["direct"].start(fast.command(), WORKS["get"]) as app,
        load.towards(app.port, CROWD) as crowd,
    ):
        return 1000 * crowd.exactly(REQUESTS).seconds
