"""Prints the results as Markdown."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any, NamedTuple

from benchmarks.memory import mib
from benchmarks.samplers.lineup import BARE, DEFAULT, LINEUP, OURS
from benchmarks.timing import print_header, print_row


class Result(NamedTuple):
    """One case. `floor` is the seconds that writing its output must take."""

    part: str
    graph: str
    value: float
    hops: int
    bound: int
    batch_size: int
    threads: int
    rivals: dict[str, dict[str, float]]
    floor: float

    def seconds(self, name: str) -> float:
        return self.rivals[name]["seconds"]

    def gain(self, name: str) -> float:
        return self.seconds(name) / self.seconds(OURS)

    def rate(self, name: str) -> float:
        """Returns the valid instances per second."""
        counted = self.rivals[name if name == DEFAULT else OURS]
        return counted["instances"] / self.seconds(name)

    @property
    def fastest_peer(self) -> str:
        return min((n for n in self.rivals if LINEUP[n].is_peer), key=self.seconds)

    @property
    def lead(self) -> float:
        return self.gain(self.fastest_peer)

    @property
    def padding(self) -> float:
        ours = self.rivals[OURS]
        return 1 - ours["instances"] / ours["slots"] if ours["slots"] else 0.0

    def __str__(self) -> str:
        shape = f"{self.hops} hops, λ = {self.bound}, {self.batch_size:,} roots"
        return f"{self.graph}, {shape}"


def results_of(run: dict[str, Any]) -> Iterator[Result]:
    for suite in run["suites"]:
        for case in suite["cases"]:
            size = case["rivals"][OURS]["slots"] * 8 * (case["hops"] + 1)
            floor = size / run["bandwidth"][str(case["threads"])]
            value = case["threads"] if suite["value"] is None else suite["value"]
            yield Result(suite["part"], suite["graph"], value, **case, floor=floor)


def print_cases(results: list[Result]) -> None:
    print_header(
        *("Part", "Case", "Threads or swept value", "Ours, ms", "M instances/s"),
        *("Padding", "Over the floor", "Fastest peer", "Gain"),
    )
    for r in results:
        ours = r.rivals[OURS]
        print_row(
            *(r.part, r, r.value),
            f"{1e3 * ours['seconds']:.3g} ± {ours['spread'] / ours['seconds']:.0%}",
            f"{r.rate(OURS) / 1e6:.1f}",
            f"{r.padding:.0%}",
            f"{ours['seconds'] / r.floor:.1f}x" if r.floor else "",
            r.fastest_peer,
            f"{r.lead:.1f}x",
        )


def print_summary(run: dict[str, Any], results: list[Result]) -> None:
    grid = [r for r in results if r.part == "grid"]
    threads = sorted({r.threads for r in grid})

    def row(label: str, cases: list[Result], gain: Callable[[Result], float]) -> None:
        cells = []
        for own in ([r for r in cases if r.threads == n] for n in threads):
            gains = [*map(gain, own)]
            cells += [f"{geometric_mean(gains):.1f}x", f"{min(gains):.1f}x"]
        print_row(label, len(own), *cells)

    if grid:
        columns = (c for n in threads for c in (f"Mean, threads: {n}", "Worst"))
        print_header("Our gain over", "Cases", *columns)
        row("**The fastest peer in each case**", grid, lambda r: r.lead)
        for key in ("batch_size", "graph"):
            for value in dict.fromkeys(getattr(r, key) for r in grid):
                label = f"on {value}" if key == "graph" else f"with {value:,} roots"
                own = [r for r in grid if getattr(r, key) == value]
                row(f"… {label}", own, lambda r: r.lead)
        for name in (name for name in LINEUP if LINEUP[name].is_peer or name == BARE):
            if own := [r for r in grid if name in r.rivals]:
                note = LINEUP[name].difference
                row(name + f" ({note})" * bool(note), own, lambda r, n=name: r.gain(n))  # type: ignore[misc]
    for suite in run["suites"]:
        if suite["part"] == "grid":
            _print_costs(suite)


def _print_costs(suite: dict[str, Any]) -> None:
    print_header(
        suite["graph"], "torch", "Index, ms", "Its peak, MiB", "A first call's, MiB"
    )
    for name, build in suite["builds"].items():
        peaks = (mib(build[key]) for key in ("peak_bytes", "call_bytes"))
        print_row(name, build["torch"], f"{1e3 * build['seconds']:,.1f}", *peaks)
