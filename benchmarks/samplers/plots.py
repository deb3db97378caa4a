"""Draws the results."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.samplers.lineup import BARE, DEFAULT, LINEUP, OURS
from benchmarks.samplers.tables import Result
from pyg_metapath.result.report.style import ACCENT, axes

_SWEEPS = {
    "threads": "Threads",
    "skew": "Skew of the degrees, relative to MAG's",
    "size": "Edges in the relation",
}
_COLORS = [
    ACCENT,
    "#93b4f5",
    "#ea580c",
    "#16a34a",
    "#86d3a2",
    "#9333ea",
    "#b45309",
    "grey",
]


def draw(results: list[Result], folder: Path) -> None:
    grid = [r for r in results if r.part == "grid"]
    grid = [r for r in grid if r.threads == grid[0].threads]
    if graphs := [*dict.fromkeys(r.graph for r in grid)]:
        panels = {
            name: [r._replace(value=r.batch_size) for r in _shared_cases(grid, name)]
            for name in graphs
        }
        _save(panels, dict.fromkeys(graphs, "Roots in a batch"), folder / "grid.png")
    panels = {part: [r for r in results if r.part == part] for part in _SWEEPS}
    if panels := {part: own for part, own in panels.items() if own}:
        _save(panels, _SWEEPS, folder / "sweeps.png")


def _shared_cases(grid: list[Result], graph: str) -> list[Result]:
    """Keeps the hops and λ that were run with every batch size."""
    own = [r for r in grid if r.graph == graph and r.rate(OURS) > 0]
    largest = max(r.batch_size for r in own)
    complete = {(r.hops, r.bound) for r in own if r.batch_size == largest}
    return [r for r in own if (r.hops, r.bound) in complete]


def _save(panels: dict[str, list[Result]], labels: dict[str, str], file: Path) -> None:
    figure = Figure((2 + 3.2 * len(panels), 3.6), dpi=130, layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, (title, results) in zip(row, panels.items(), strict=True):
        _lines(axes(ax, title), results)
        ax.set(xlabel=labels[title], xscale="linear" if title == "skew" else "log")
    row[0].set(ylabel="Million instances per second", yscale="log")
    figure.legend(
        *row[0].get_legend_handles_labels(), loc="outside right upper", frameon=False
    )
    figure.savefig(file)


def _lines(ax: Axes, results: list[Result]) -> None:
    """A point is a geometric mean, if the rival ran all of its cases."""
    for name, color in zip(LINEUP, _COLORS, strict=True):
        points = {}
        for value in dict.fromkeys(r.value for r in results):
            own = [r for r in results if r.value == value]
            if all(name in r.rivals and r.rate(name) > 0 for r in own):
                points[value] = geometric_mean(r.rate(name) for r in own) / 1e6
        if points:
            style = "--" if name in (BARE, DEFAULT) else "-"
            width = 3 if name == OURS else 1.5
            ax.plot(
                [*points],
                [*points.values()],
                style,
                marker=".",
                c=color,
                lw=width,
                label=name,
            )
