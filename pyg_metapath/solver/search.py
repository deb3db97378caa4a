"""Grows and prunes candidate paths."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import get_args

from tqdm.auto import tqdm

from pyg_metapath.blend import gain_by_chance
from pyg_metapath.graph import EdgeType
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.shares import Mean
from pyg_metapath.solver.probe import PENALTIES, Expert, Positions, Probe, Promise
from pyg_metapath.solver.stack import Stack

# Each round draws more instances for fewer paths: a glance at all of one length, a
# second look at some, and regressions for the finalists.
_SECOND_LOOKS, _FINALISTS = 48, 12
_LEAST_PROMISE, _LEAST_GAIN, _LEAST_SHARE = 2.0, 0.5, 0.02
_WIDENINGS, _WORTH_WIDENING, _WIDENING_GAIN = 3, 6.0, 1.02
_PATHS_PER_LOOK = 64
_MAX_CAUSES, _CAUSES, _CLOSE_FIT = 512, 8, 0.9


@dataclass
class Search:
    """Adds paths to a stack, the shorter first, while they lower its loss.

    Args:
        probe: Fits the experts.
        looks: A cheap and a careful probe for screening.
        widened: The probes draw more widely for the paths in this set, unless λ is
            not ours to choose.
        deadline: No more candidates are screened after this `time.monotonic()`.
        on_change: Is called with each new stack.
        bar: Counts the candidates.

    Attributes:
        examined: The experts of every path that had any fitted.
    """

    probe: Probe
    looks: tuple[Probe, Probe]
    widened: set[MetaPath] | None
    deadline: float
    on_change: Callable[[Stack], None]
    bar: tqdm
    examined: dict[MetaPath, list[Expert]] = field(default_factory=dict, init=False)
    _promise: dict[MetaPath, Promise] = field(default_factory=dict, init=False)
    cut_short: bool = field(default=False, init=False)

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
        self.bar.total = self.bar.n + len(paths)
        glance, second = self.looks
        paths = self._screen(glance, positions, paths, self.bar.update)
        if len(paths) > _FINALISTS or any(len(path) > 2 for path in paths):
            paths = [
                *dict.fromkeys(self._best(paths, _SECOND_LOOKS) + self._heirs(paths))
            ]
            paths = self._screen(second, positions, paths, lambda _: None)
            paths = self._best(paths, _FINALISTS)
            self._try_widening(positions, paths)
        self.examined |= self.probe.experts({path: positions[path] for path in paths})
        self._admit(paths)

    def _admit(self, paths: list[MetaPath]) -> None:
        while paths:
            gains = self.stack.gains([self.examined[path] for path in paths]).tolist()
            ranked = sorted(zip(paths, gains, strict=True), key=lambda pair: -pair[1])
            paths = [path for path, gain in ranked if gain > self._least_gain()]
            if paths:
                self._restack(self.stack.experts + self.examined[paths.pop(0)])

    def finish(self) -> None:
        """Adds the path that predicts best alone, which may have come after others had
        pieced together what it says. Then drops the paths that are no longer needed."""
        self._find_causes()
        bare = Stack(self.root, self.probe)
        gains = bare.gains([*self.examined.values()])
        best = None
        if len(gains) > 0 and gains.max() > self._least_gain():
            best = [*self.examined][int(gains.argmax())]
            if best not in self.stack.sizes():
                self._restack(self.stack.experts + self.examined[best])

        stack, sizes = self.stack, self.stack.sizes()
        for path in sorted(sizes, key=lambda path: (-len(path), sizes[path])):
            rest = [e for e in stack.experts if e.reading.metapath != path]
            if path != best:
                without = Stack(rest, self.probe)
                is_faint = sizes[path] < _LEAST_SHARE * sum(sizes.values())
                if is_faint or without.total - stack.total < _LEAST_GAIN * len(path):
                    stack = without
        # What fitting the stack's own weights gains, in nats, on useless paths.
        chance = min(3 + 1.5 * len(stack.sizes()), len(self.probe.y) / 25)
        self._restack(stack.experts if bare.total - stack.total > chance else self.root)

    def _find_causes(self) -> None:
        """Where the identities on a leading path tell much, the features
        farther along may be the reason. If so, they tell as much with fewer weights."""
        leading = self._leading()
        experts = [e for e in self.stack.experts if e.reading.metapath in leading]
        experts = [e for e in experts if e.reading.view == "ids"]
        if not experts or self._is_out_of_time():
            return
        ids = max(experts, key=lambda expert: self.probe.fit_of(expert.left_out))
        path, position, *_ = ids.reading
        assert path is not None
        longer = [
            other
            for other in dict.fromkeys([*self._promise, *self.examined])
            if len(other) > position and other.prefix(position) == path.prefix(position)
            if self.probe.coverage[other] > 0
        ]
        if not (longer := longer[:_MAX_CAUSES]):
            return
        fits = dict(self.probe.screen_tails(ids.reading, longer))
        least = _CLOSE_FIT * self.probe.fit_of(ids.left_out)
        best = sorted(fits, key=fits.__getitem__, reverse=True)[:_CAUSES]
        choice = {
            reading._replace(mean=mean): PENALTIES
            for reading in best
            if fits[reading] > least
            for mean in get_args(Mean)
        }
        causes = {r.metapath: [position] for r in choice if r.metapath is not None}
        for cause, found in self.probe.experts(causes, choice).items():
            self.examined[cause] = self.examined.get(cause, []) + found
        self._admit([*causes])

    def _is_out_of_time(self) -> bool:
        """Is asked only before work that is then left out."""
        self.cut_short |= time.monotonic() > self.deadline
        return self.cut_short

    def _leading(self) -> list[MetaPath]:
        sizes = self.stack.sizes()
        return [path for path, size in sizes.items() if 2 * size > max(sizes.values())]

    def _least_gain(self) -> float:
        return max(_LEAST_GAIN, gain_by_chance(len(self._promise)))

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
            if not is_first and self._is_out_of_time():
                return paths[:start]
            some = {p: positions[p] for p in paths[start : start + _PATHS_PER_LOOK]}
            self._promise |= probe.screen(some, self.stack.errors)
            count(len(some))
        return paths

    def _try_widening(self, positions: Positions, paths: list[MetaPath]) -> None:
        """Raises λ for the best fits, where the noise of sampling holds them back."""
        if self.widened is None:
            return
        for path in sorted(paths, key=lambda p: -self._promise[p].fit)[:_WIDENINGS]:
            if (before := self._promise[path].fit) > _WORTH_WIDENING:
                self.widened.add(path)
                only = {path: positions[path]}
                ((_, after),) = self.looks[1].screen(only, self.stack.errors)
                if after.fit < _WIDENING_GAIN * before:
                    self.widened.remove(path)

    def _heirs(self, paths: list[MetaPath]) -> list[MetaPath]:
        """Lists extensions of the stack's leading paths. A glance may miss in them the
        cause of what the identities at the end of those paths explain."""
        leading = self._leading()
        heirs = (p for p in paths if len(p) > 1 and p.prefix(len(p) - 1) in leading)
        return [*islice(heirs, _SECOND_LOOKS)]

    def _best(self, paths: list[MetaPath], count: int) -> list[MetaPath]:
        """Takes those that promise most for the errors, and a few that do for the
        labels, since one of them may replace several paths of the stack."""
        best: dict[MetaPath, None] = {}
        for kind, places in [
            ("fit", count // 3),
            ("labels", count // 4),
            ("errors", count),
        ]:
            score = {path: getattr(self._promise[path], kind) for path in paths}
            ranked = sorted(paths, key=score.__getitem__, reverse=True)[:places]
            best |= dict.fromkeys(p for p in ranked if score[p] > _LEAST_PROMISE)
        return [*best][:count]

    def _restack(self, experts: list[Expert]) -> None:
        self.stack = Stack(experts, self.probe)
        self.on_change(self.stack)


def _extensions(
    prefixes: Sequence[MetaPath], onward: Callable[[str], Sequence[EdgeType]]
) -> Iterator[MetaPath]:
    for prefix in prefixes:
        for hop in onward(prefix.node_types[-1]):
            yield MetaPath([*prefix.edge_types, hop])
