"""What a thousand sleeping previews cost, and ten thousand, beside one."""

import time
from dataclasses import dataclass, field
from functools import partial
from statistics import median

from bench import cores
from bench.cases import wake
from bench.counters import cpu_seconds, resident_kib
from bench.estate import Estate
from bench.inside import in_host
from bench.plan import Plan
from bench.programs import scratch
from bench.proxies import Wakegate
from bench.report import Result, Row, added, spread
from bench.rounds import alternate

PROGRAMS = ()
MOST_CORE_PERCENT = 0.5
MOST_KIB_EACH = 30
MOST_START_SECONDS = 3
LINEAR_SLACK = 1.25
"""The cost of one among the most, over that of one among the many, may be this for noise."""
ONE, MANY, MOST, BY_HAND = "one", "many", "most", "by hand"


@dataclass
class Scale:
    many: int = 1000
    most: int = 10_000
    rest_seconds: float = 20
    starts: int = 3
    wakes: int = wake.ROUNDS
    preview_wakes: int = 20


@dataclass
class Samples:
    """By installation."""

    up_seconds: float = 0
    kib_as_made: dict[str, float] = field(default_factory=dict)
    kib: dict[str, float] = field(default_factory=dict)
    core_percent: dict[str, float] = field(default_factory=dict)
    start_seconds: dict[str, list[float]] = field(default_factory=dict)
    first_wake_ms: dict[str, float] = field(default_factory=dict)
    catch_up_seconds: dict[str, float] = field(default_factory=dict)
    wakes: dict[str, list[wake.Sample]] = field(default_factory=dict)
    preview_wake_ms: dict[str, list[float]] = field(default_factory=dict)


def measure(plan: Plan) -> Result:
    scale = Scale(2, 4, 0.1, 1, 1, 1) if plan.quick else Scale()
    samples = in_host("docker", partial(_samples, scale))
    rows = [
        *_rows_of_many(scale, samples),
        *_wake_rows(scale, samples),
        *_rows_of_most(scale, samples),
    ]
    note = (
        f"Previews: {scale.many:,} were brought up through the API and put to sleep in"
        f" {samples.up_seconds:.0f} s. The rest of the {scale.most:,} are copies of one's stored"
        f" record. Each has a container in Docker. Rounds: {scale.starts} starts, {scale.wakes}"
        f" cold requests to the app, {scale.preview_wakes} to previews."
    )
    return Result(rows, [note], {"previews": samples})


def _samples(scale: Scale) -> Samples:
    samples = Samples()
    with cores.confined_to([cores.MEASURED]):
        app = wake.app_with(wake.calibrate(trials=min(scale.wakes, 9)))
    with scratch() as first, scratch() as second:
        one, many = Estate(first, app), Estate(second, app)
        for name, estate, count in ((ONE, one, 1), (MANY, many, scale.many)):
            with estate.running() as wakegate:
                began = time.monotonic()
                estate.bring_up(count)
                samples.up_seconds = time.monotonic() - began
                estate.settle(wakegate)
                samples.kib_as_made[name] = resident_kib(wakegate.pids)
        starts = {ONE: one.start_seconds, MANY: many.start_seconds}
        samples.start_seconds = alternate(starts, scale.starts)
        _side_by_side(one, many, app, scale, samples)

        many.multiply(scale.most)
        with many.running() as wakegate:
            many.settle(wakegate)  # It makes their containers.
        samples.start_seconds[MOST] = [many.start_seconds() for _ in range(scale.starts)]
        with many.restarted() as (wakegate, catching_up):
            samples.first_wake_ms[MOST], samples.catch_up_seconds[MOST] = catching_up
            samples.kib[MOST] = resident_kib(wakegate.pids)
            samples.core_percent |= _core_percent({MOST: wakegate.pids}, scale.rest_seconds / 2)
            many.check_asleep()
    return samples


def _side_by_side(one: Estate, many: Estate, app: list[str], scale: Scale, to: Samples) -> None:
    with one.restarted() as (small, first), many.restarted() as (large, second):
        for name, wakegate, catching_up in ((ONE, small, first), (MANY, large, second)):
            to.first_wake_ms[name], to.catch_up_seconds[name] = catching_up
            to.kib[name] = resident_kib(wakegate.pids)
        to.core_percent = _core_percent({ONE: small.pids, MANY: large.pids}, scale.rest_seconds)
        one.check_asleep()
        many.check_asleep()
        others = iter(range(many.count))

        def cold(estate: Estate, wakegate: Wakegate, number: int) -> float:
            time.sleep(wake.REST_SECONDS)
            return estate.wake_ms(wakegate, number)

        previews = {ONE: lambda: cold(one, small, 0), MANY: lambda: cold(many, large, next(others))}
        to.preview_wake_ms = alternate(previews, scale.preview_wakes)
        cores.pin([*small.pids, *large.pids], cores.MEASURED)
        with cores.confined_to([cores.MEASURED]):
            sides = {
                ONE: partial(wake.through, small),
                MANY: partial(wake.through, large),
                BY_HAND: partial(wake.by_hand, app),
            }
            to.wakes = alternate(sides, scale.wakes)


def _core_percent(daemons: dict[str, list[int]], seconds: float) -> dict[str, float]:
    before = {name: cpu_seconds(pids) for name, pids in daemons.items()}
    time.sleep(seconds)
    return {name: 100 * (cpu_seconds(daemons[name]) - before[name]) / seconds for name in daemons}


def _rows_of_many(scale: Scale, samples: Samples) -> list[Row]:
    title, percent, starts = (
        f"**{scale.many:,} previews**",
        samples.core_percent,
        samples.start_seconds,
    )
    rows = [
        Row(
            f"{title}: CPU at rest",
            f"{percent[MANY]:.3f}% of a core",
            f"with one {percent[ONE]:.3f}%",
            target=f"under {MOST_CORE_PERCENT}%",
            met=percent[MANY] < MOST_CORE_PERCENT,
        )
    ]
    for when, kib in (("as brought up", samples.kib_as_made), ("after a restart", samples.kib)):
        each = (kib[MANY] - kib[ONE]) / (scale.many - 1)
        sizes = f"{kib[MANY] / 1024:.1f} MiB", f"with one {kib[ONE] / 1024:.1f} MiB"
        verdict = f"under {MOST_KIB_EACH} KiB", each < MOST_KIB_EACH
        rows.append(Row(f"memory, {when}", *sizes, f"{each:.1f} KiB each", *verdict))
    return [
        *rows,
        Row(
            "policyd's start",
            spread(starts[MANY], "s", 2),
            f"with one {spread(starts[ONE], 's', 2)}",
            target=f"under {MOST_START_SECONDS} s",
            met=median(starts[MANY]) < MOST_START_SECONDS,
        ),
        *_catch_up_rows(MANY, samples),
    ]


def _catch_up_rows(name: str, samples: Samples) -> list[Row]:
    ms, seconds = samples.first_wake_ms, samples.catch_up_seconds
    return [
        Row(
            "a preview's wake just after a start",
            f"{ms[name]:.0f} ms",
            f"with one {ms[ONE]:.0f} ms",
        ),
        Row("from then until at rest", f"{seconds[name]:.1f} s", f"with one {seconds[ONE]:.1f} s"),
    ]


def _wake_rows(scale: Scale, samples: Samples) -> list[Row]:
    times = {side: [each.until_reply for each in taken] for side, taken in samples.wakes.items()}
    cold = added("cold request to the app, all on one core", times[MANY], BY_HAND, times[BY_HAND])
    cold.target = f"at most {wake.MOST_ADDED_MS} ms"
    start = median(each.until_listening for each in samples.wakes[BY_HAND])
    if wake.SHORTEST_START_MS <= start <= wake.LONGEST_START_MS:
        cold.met = median(times[MANY]) - median(times[BY_HAND]) <= wake.MOST_ADDED_MS
    previews = samples.preview_wake_ms
    return [
        cold,
        added("the same, beside one preview", times[MANY], "with one", times[ONE]),
        added("cold request to a preview", previews[MANY], "with one", previews[ONE]),
    ]


def _rows_of_most(scale: Scale, samples: Samples) -> list[Row]:
    def growth(measure: str, shown: str, values: dict[str, float], unit: str) -> Row:
        many = (values[MANY] - values[ONE]) / (scale.many - 1)
        most = (values[MOST] - values[ONE]) / (scale.most - 1)
        beside = f"at {scale.many:,}: {many:.2f} {unit} each"
        verdict = f"at most {LINEAR_SLACK} times that", most <= LINEAR_SLACK * many
        return Row(measure, shown, beside, f"{most:.2f} {unit} each", *verdict)

    starts = samples.start_seconds
    start_ms = {name: 1000 * median(taken) for name, taken in starts.items()}
    title = f"**{scale.most:,} previews**"
    return [
        growth(f"{title}: memory", f"{samples.kib[MOST] / 1024:.1f} MiB", samples.kib, "KiB"),
        growth("policyd's start", spread(starts[MOST], "s", 2), start_ms, "ms"),
        *_catch_up_rows(MOST, samples),
        Row("CPU at rest", f"{samples.core_percent[MOST]:.3f}% of a core"),
    ]
