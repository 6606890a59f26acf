"""Drawing a run's results as SVG. `python -m bench.plots FOLDER` draws them again."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from bench.report import Panel
from bench.works import WORKS

# With no background, and colours of middle lightness, one file suits a light page and a dark one.
INK = "#768390"
COLOURS = {"Wakegate": "#e8590c", "HAProxy": "#3b82d9"}
COLUMNS = 3

matplotlib.rcParams.update(
    {
        "font.size": 10,
        "text.color": INK,
        "axes.edgecolor": INK,
        "axes.labelcolor": INK,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.spines.left": False,
        "xtick.color": INK,
        "ytick.color": INK,
        "ytick.major.size": 0,
        "savefig.transparent": True,
        "svg.hashsalt": "wakegate",
    }
)


def draw(folder: Path) -> None:
    cases = json.loads((folder / "results.json").read_text())["cases"]
    for name, case in cases.items():
        panels = [Panel(**panel) for panel in case["panels"]]
        for sheet in {panel.sheet for panel in panels}:
            figure = _sheet([panel for panel in panels if panel.sheet == sheet])
            _save(figure, folder / f"{sheet or name}.svg")
    if "cpu" in cases:
        _save(_headline(cases["cpu"]["samples"]), folder / "headline.svg")


def _save(figure: Figure, file: Path) -> None:
    figure.savefig(file, metadata={"Date": None, "Creator": None})


def _sheet(panels: Sequence[Panel]) -> Figure:
    rows, columns = math.ceil(len(panels) / COLUMNS), min(len(panels), COLUMNS)
    # In inches, and by hand: matplotlib's own layout takes seconds.
    labels = 0.3 + 0.075 * max(len(side) for panel in panels for side in panel.sides)
    width, height = labels + 3.6, 2.4
    figure = Figure(figsize=(width * columns, height * rows))
    across, up = figure.get_size_inches()
    for number, panel in enumerate(panels):
        row, column = divmod(number, COLUMNS)
        left, bottom = column * width + labels, (rows - 1 - row) * height + 0.55
        axes = figure.add_axes((left / across, bottom / up, 3.3 / across, 1.45 / up))
        axes.set_title(panel.title, loc="left", fontsize=10, fontweight="bold")
        (_curves if panel.cycles else _strips)(axes, panel)
    return figure


def _strips(axes: Axes, panel: Panel) -> None:
    """A dot for each sample, and a stroke at their median."""
    for place, (side, values) in enumerate(panel.sides.items()):
        colour = COLOURS.get(side, INK)
        axes.plot(values, [place] * len(values), "o", color=colour, markersize=4, alpha=0.5)
        axes.vlines(median(values), place - 0.35, place + 0.35, color=colour, linewidth=2)
    axes.set_yticks(range(len(panel.sides)), list(panel.sides))
    axes.invert_yaxis()
    axes.grid(axis="y", color=INK, alpha=0.2)
    middles = [median(values) for values in panel.sides.values()]
    if 0 < 20 * min(middles) < max(middles):
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=4)
    axes.set_xlabel(panel.unit)


def _curves(axes: Axes, panel: Panel) -> None:
    for side, values in panel.sides.items():
        axes.plot(panel.cycles, values, "o-", markersize=3, label=side)
    axes.set_xlim(left=0)
    axes.set_ylim(0, 1.5 * max(map(max, panel.sides.values())))  # With room for the legend.
    axes.grid(axis="y", color=INK, alpha=0.2)
    axes.set(xlabel="cycles", ylabel=panel.unit)
    axes.legend(loc="upper left", ncols=4, frameon=False, fontsize=7, columnspacing=1)


def _headline(works: Mapping[str, Mapping[str, list[dict[str, Any]]]]) -> Figure:
    figure = Figure(figsize=(8, 1.2 + 0.42 * len(works)), layout="constrained")
    axes = figure.add_subplot()
    for place, sides in enumerate(works.values()):
        rival = median(sample["cpu"] for sample in sides["HAProxy"])
        for side, shift in ("Wakegate", -0.18), ("HAProxy", 0.18):
            ratios = [sample["cpu"] / rival for sample in sides[side]]
            label = None if place else side
            axes.barh(place + shift, median(ratios), 0.34, color=COLOURS[side], label=label)
            axes.hlines(place + shift, min(ratios), max(ratios), color=INK, linewidth=1.2)
            if side == "Wakegate":
                text = f"{median(ratios):.2f}"
                style: dict[str, Any] = {"color": "white", "fontsize": 8, "fontweight": "bold"}
                axes.text(0.01, place + shift + 0.02, text, va="center", **style)
    axes.set_yticks(range(len(works)), [WORKS[name].title for name in works])
    axes.set_ylim(len(works) - 0.4, -0.6)
    axes.set_xlabel(
        "Times HAProxy's: shorter is better. Bars are medians, and lines span the rounds."
    )
    axes.set_title("CPU for the same work", loc="left", fontweight="bold")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, frameon=False, borderpad=0)
    return figure


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "results.json").exists():
        sys.exit("usage: python -m bench.plots FOLDER, where FOLDER has a results.json")
    draw(Path(sys.argv[1]))
