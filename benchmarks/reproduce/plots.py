"""The few kinds of plot that the figures need."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.runs import Scores


@contextmanager
def panels(file: Path, count: int) -> Iterator[list[Axes]]:
    figure = Figure(figsize=(4 * count, 3.4), layout="constrained")
    yield list(figure.subplots(1, count, squeeze=False)[0])
    figure.savefig(file, dpi=90)
    print(f"\nWrote {file}")


def curve(axes: Axes, points: Mapping[int, Scores], key: str, label: str) -> None:
    """Draws the mean score at each point, shaded by one deviation."""
    values = np.array([scores[key] for scores in points.values()])
    mean, spread = values.mean(axis=1), values.std(axis=1, ddof=1)
    axes.plot(list(points), mean, marker="o", label=label)
    axes.fill_between(list(points), mean - spread, mean + spread, alpha=0.2)


def scatter(axes: Axes, groups: Mapping[str, Any], title: str) -> None:
    for label, points in groups.items():
        axes.scatter(points[:, 0], points[:, 1], s=3, label=label)
    axes.set(title=title, xticks=[], yticks=[])
    axes.legend(markerscale=3, fontsize="small")
