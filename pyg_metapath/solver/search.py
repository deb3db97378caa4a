"""Grows and prunes candidate paths."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from tqdm.auto import tqdm

from pyg_metapath.graph import EdgeType
from pyg_metapath.metapath import MetaPath
from pyg_metapath.solver.probe import Expert, Positions, Probe, Promise
from pyg_metapath.solver.stack import Stack

# Each round draws more instances for fewer paths: a glance at all of one length, a
# second look at some, and regressions for the finalists.
_SECOND_LOOKS, _FINALISTS = 96, 12
_LEAST_PROMISE = 2.0
_PATHS_PER_LOOK = 64


@dataclass
class Search:
    """Adds paths to a stack, the shorter first, while they lower its loss.

    Args:
        probe: Fits the experts.
        looks: A cheap and a careful probe for screening.
        deadline: No more candidates are screened after this `time.monotonic()`.
        on_change: Is called with each new stack.
        bar: Counts the candidates.

    Attributes:
        examined: The experts of every path that had any fitted.
    """

    probe: Probe
    looks: tuple[Probe, Probe]
    deadline: float
    on_change: Callable[[Stack], None]
    bar: tqdm
    examined: dict[MetaPath, list[Expert]] = field(default_factory=dict)
    _promise: dict[MetaPath, Promise] = field(default_factory=dict)
    cut_short: bool = False

    def __post_init__(self) -> None:
        self.root = self.probe.root_experts()
        self._restack(self.root)

    def take(self, positions: Positions) -> None:
        """Adds all of these paths."""
        self.examined |= self.probe.experts(positions)
        added = [expert for path in positions for expert in self.examined[path]]
        self._restack(self.stack.experts + added)

    def grow(
        self,
        onward: Callable[[str], Sequence[EdgeType]],
        max_hops: int,
        width: int,
        dead_ends: bool,
    ) -> None:
        """Considers up to `width` paths of each length, extending the most promising
        first, and those without instances only if `dead_ends` is set."""
        level = [MetaPath([hop]) for hop in onward(self.probe.reader.target)]
        for _ in range(max_hops):
            self.consider({path: [len(path)] for path in level})
            prefixes = [
                path
                for path in level
                if path in self._promise and (dead_ends or self.probe.coverage[path])
            ]
            prefixes.sort(key=lambda path: -self._promise[path].labels)
            level = [*islice(_extensions(prefixes, onward), width)]

    def consider(self, positions: Positions) -> None:
        """Adds those of the paths that earn their place."""
        paths = list(positions)
        self.bar.total += len(paths)
        glance, second = self.looks
        paths = self._screen(glance, positions, paths, self.bar.update)
        if len(paths) > _FINALISTS or any(len(path) > 2 for path in paths):
            paths = self._best(paths, _SECOND_LOOKS)
            paths = self._screen(second, positions, paths, lambda _: None)
            paths = self._best(paths, _FINALISTS)
        self.examined |= self.probe.experts({path: positions[path] for path in paths})

        # The best of many useless paths gains about twice the log of their number.
        least = max(GAIN, 2 * math.log(max(len(self._promise), 1) / DIV))
        while paths:
            gains = self.stack.gains([self.examined[path] for path in paths]).tolist()
            ranked = sorted(zip(paths, gains, strict=True), key=lambda pair: -pair[1])
            paths = [path for path, gain in ranked if gain > least]
            if paths:
                self._restack(self.stack.experts + self.examined[paths.pop(0)])

    def _screen(
        self,
        probe: Probe,
        positions: Positions,
        paths: list[MetaPath],
        count: Callable[[int], object],
    ) -> list[MetaPath]:
        """Returns the paths that there was time for."""
        for start in range(0, len(paths), _PATHS_PER_LOOK):
            is_first = not self._promise or (start == 0 and probe is self.looks[1])
            if time.monotonic() > self.deadline and not is_first:
                self.cut_short = True
                return paths[:start]
            some = {p: positions[p] for p in paths[start : start + _PATHS_PER_LOOK]}
            self._promise |= probe.screen(some, self.stack.errors)
            count(len(some))
        return paths

    def _best(self, paths: list[MetaPath], count: int) -> list[MetaPath]:
        """Takes in turn the best for the errors and the best for the labels."""
        orders = [
            sorted(paths, key=lambda path: -self._promise[path].errors),
            sorted(paths, key=lambda path: -self._promise[path].labels),
        ]
        best = dict.fromkeys(
            path for pair in zip(*orders, strict=True) for path in pair
        )
        return [p for p in best if max(self._promise[p]) > _LEAST_PROMISE][:count]

    def _restack(self, experts: list[Expert]) -> None:
        self.stack = Stack(experts, self.probe)
        self.on_change(self.stack)


def _extensions(
    prefixes: Sequence[MetaPath], onward: Callable[[str], Sequence[EdgeType]]
) -> Iterator[MetaPath]:
    for prefix in prefixes:
        for hop in onward(prefix.node_types[-1]):
            yield MetaPath([*prefix.edge_types, hop])


GAIN, DIV = 0.5, 4
