"""The soak, while policyd, workers and copies are killed."""

from collections.abc import Iterator

from bench.plan import Plan
from bench.report import Result
from bench.soak.run import run
from bench.soak.verdict import judge

PROGRAMS = ()


def measure(plan: Plan) -> Iterator[Result]:
    return judge(run(plan, killing=True), plan, "Soak with kills")
