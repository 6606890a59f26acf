"""`wakegate fleet simulate`"""

from argparse import Namespace

from policyd.fleet.simulation.demand import DAY, Trace, bursty
from policyd.fleet.simulation.outcome import Outcome, fixed_fleet
from policyd.fleet.simulation.run import Simulation
from policyd.lifecycle.words import counted, duration
from policyd.settings.fleet import FleetSettings
from wakegate.client import Document
from wakegate.documents import label
from wakegate.failures import BadInput, Failure
from wakegate.fleet.plot import plot
from wakegate.fleet.scenario import KEYS, conditions_of, variations
from wakegate.fleet.traces import read_trace
from wakegate.terminal import print_json, print_table, printable, progress, warn

DEFAULT_PEAK = 200
MAX_CYCLES = 2_000_000
FIXED = "fixed, for the peak"
_HEADINGS = (
    *("SETTINGS", "HOST-HOURS", "OF FIXED", "MOST HOSTS", "BOUGHT"),
    *("WAITED", "MEAN WAIT", "95% WITHIN", "LONGEST"),
)


def run(options: Namespace) -> None:
    conditions = conditions_of(options)
    trace, source = _demand(options)
    settings = variations(options, trace.peak)
    if any(trace.seconds / each.reconcile_interval > MAX_CYCLES for each in settings.values()):
        raise BadInput(f"that is over {MAX_CYCLES:,} cycles; raise reconcile_interval")
    if options.plot and not options.plot.parent.is_dir():
        raise BadInput(f"--plot: there is no folder {options.plot.parent}")
    runs = {}
    with progress() as line:
        for n, (name, each) in enumerate(settings.items(), 1):
            line.show(f"run {n} of {len(settings)}: {name}")
            runs[name] = Simulation(each, conditions).run(trace)
    fixed = fixed_fleet(trace, next(iter(settings.values())).slots_per_host)
    title = f"{source}: {_span(trace.seconds)}, up to {counted(trace.peak, 'slot')}"
    if options.json:
        demand = {"source": source, "seconds": trace.seconds, "peak": trace.peak}
        each_run = [_named(name, settings[name]) | _figures(runs[name]) for name in runs]
        print_json({"demand": demand, "runs": each_run, "fixed": _figures(fixed)})
    else:
        print(printable(title), end="\n\n")
        print_table(_HEADINGS, [_row(*run, fixed) for run in (*runs.items(), (FIXED, fixed))])
    for name, each in settings.items():
        if (room := each.ceiling * each.slots_per_host) < trace.peak:
            lack = f"{name}: at most {counted(room, 'slot')}, and the peak is {trace.peak}"
            warn(lack)
    if options.plot:
        try:
            options.plot.write_bytes(plot(title, trace, runs | {FIXED: fixed}, fixed))
        except OSError as error:
            raise Failure(f"cannot write {options.plot}: {error.strerror}") from None


def _demand(options: Namespace) -> tuple[Trace, str]:
    if not options.trace:
        if options.column or options.day_first is not None:
            raise BadInput("--column, --day-first and --month-first need a TRACE")
        return bursty(options.peak or DEFAULT_PEAK, options.seed), f"Bursty week {options.seed}"
    if options.peak:
        raise BadInput("--peak is for the built-in week; leave it or the TRACE out")
    return read_trace(options.trace, options.column, options.day_first), label(options.trace)


def _span(seconds: float) -> str:
    return f"{round(seconds / DAY, 1):g} days" if seconds >= 2 * DAY else duration(seconds)


def _named(name: str, settings: FleetSettings) -> Document:
    return {"name": name, "settings": {key: getattr(settings, key) for key in KEYS}}


def _figures(run: Outcome) -> Document:
    return {
        "host_hours": round(run.host_hours, 2),
        "most_hosts": run.most_hosts,
        "bought": run.bought,
        "share_that_waited": round(run.waits.share_that_waited, 4),
        "mean_wait_seconds": round(run.waits.mean, 1),
        "p95_wait_seconds": run.waits.percentile(95),
        "longest_wait_seconds": run.waits.percentile(100),
        "waiting_slot_seconds": run.waits.total,
        "faults": dict(sorted(run.faults.items())),
    }


def _row(name: str, run: Outcome, fixed: Outcome) -> tuple[str, ...]:
    waits = run.waits
    return (
        *(name, f"{run.host_hours:,.1f}"),
        f"{run.host_hours / fixed.host_hours:.0%}" if fixed.host_hours else "-",
        *(str(run.most_hosts), str(run.bought), f"{waits.share_that_waited:.0%}"),
        *map(duration, (waits.mean, waits.percentile(95), waits.percentile(100))),
    )
