"""Whether any request is lost, or anything leaks, over many sleeps and wakes."""

from collections.abc import Iterator

from bench.plan import Plan
from bench.report import Result
from bench.soak.run import run
from bench.soak.verdict import judge

PROGRAMS = ()


def measure(plan: Plan) -> Iterator[Result]:
    return judge(run(plan, killing=False), plan, "Soak")
