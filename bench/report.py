"""The table that is printed, and the file that is kept."""

import json
import operator
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from bench.rounds import compare_medians

RESULTS = Path(__file__).with_name("results")
HEADINGS = ("measure", "Wakegate", "baseline", "result", "target", "verdict", "other medians")
LEGEND = "A figure is the median (lowest to highest). Square brackets hold a 95% interval."


@dataclass
class Row:
    measure: str
    wakegate: str
    baseline: str = ""
    result: str = ""
    target: str = ""
    met: bool | None = None
    others: str = ""


@dataclass
class Panel:
    """One plot, of each side's samples."""

    title: str
    unit: str
    sides: dict[str, list[float]]
    sheet: str = ""
    """The file's name, if it is not the case's."""
    cycles: list[int] = field(default_factory=list)
    """If the samples make a curve, how many came before each."""


@dataclass
class Result:
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    samples: dict[str, object] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)


def spread(values: Sequence[float], unit: str, digits: int = 1) -> str:
    middle, lowest, highest = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} {unit} ({lowest} to {highest})"


def medians(sides: Mapping[str, Sequence[float]], digits: int) -> str:
    return "; ".join(f"{side} {median(values):,.{digits}f}" for side, values in sides.items())


def added(
    measure: str, ours: Sequence[float], baseline: str, theirs: Sequence[float], digits: int = 1
) -> Row:
    """Two sides' milliseconds, and by how much Wakegate's median is the greater."""
    more, low, high = (f"{ms:+.{digits}f}" for ms in compare_medians(ours, theirs, operator.sub))
    spreads = spread(ours, "ms", digits), f"{baseline} {spread(theirs, 'ms', digits)}"
    return Row(measure, *spreads, f"{more} ms [{low}, {high}]")


def costs_more(
    measure: str, ours: Sequence[float], baseline: str, theirs: Sequence[float]
) -> tuple[Row, float]:
    """Two sides' microseconds, and by how many percent Wakegate's median is the greater."""
    more, low, high = (100 * r - 100 for r in compare_medians(ours, theirs, operator.truediv))
    spreads = spread(ours, "µs", 2), f"{baseline} {spread(theirs, 'µs', 2)}"
    return Row(measure, *spreads, f"{more:+.1f}% [{low:+.1f}, {high:+.1f}]"), more


def markdown(results: Mapping[str, Result], machine: Mapping[str, str], quick: bool) -> str:
    table = [HEADINGS, ("---",) * len(HEADINGS)]
    for result in results.values():
        for row in result.rows:
            verdict = "" if quick or row.met is None else "met" if row.met else "**missed**"
            cells = row.measure, row.wakegate, row.baseline, row.result, row.target
            table.append((*cells, verdict, row.others))
    notes = [
        *(["A quick run: these figures are too rough to judge by."] if quick else []),
        LEGEND,
        *(note for result in results.values() for note in result.notes),
        "; ".join(f"{key}: {value}" for key, value in machine.items()),
    ]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    return "\n".join([*lines, "", *(f"- {note}" for note in notes)])


def new_folder(quick: bool) -> Path:
    return RESULTS / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}{'-quick' if quick else ''}"


def save(
    folder: Path, results: Mapping[str, Result], machine: Mapping[str, str], quick: bool
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    document = {"quick": quick, "machine": machine, "cases": results}
    (folder / "results.json").write_text(json.dumps(document, indent=2, default=asdict) + "\n")
    (folder / "table.md").write_text(markdown(results, machine, quick) + "\n")
