"""Measures what paths tell about the labels of some training nodes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import NamedTuple

import torch
import torch.nn.functional as F
from scipy.sparse import csc_array
from torch import Tensor

from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.solved import Reading, Weights
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.solver.design import Design
from pyg_metapath.solver.pooling import Pool, Reach, pool
from pyg_metapath.solver.reader import Inputs, Reader
from pyg_metapath.solver.ridge import resemblance, ridge
from pyg_metapath.solver.tails import TAIL_VIEWS
from pyg_metapath.task import Task

PENALTIES = (1.0, 10.0)  # Chosen on validation scores.
_MAX_ENTRIES = 2**24  # Paths are pooled in groups of about this many instances.
_FEW_ROOTS, _NARROW, _NUM_FOLDS = 300, 128, 8

Positions = Mapping[MetaPath, Sequence[int]]
Choice = Mapping[Reading, Sequence[float]]  # The penalties to try for each.


class Expert(NamedTuple):
    """One regression of the labels on one reading.

    Attributes:
        left_out: For each training root, its prediction from the others.
        held_out: Its predictions for the other roots.
        weights: For the model, if they were kept.
        offset: What to subtract from their output.
    """

    reading: Reading
    penalty: float
    left_out: Tensor
    held_out: Tensor
    weights: Weights | None
    offset: Tensor


class Promise(NamedTuple):
    """What screening finds of a path. Each score is about 1 or less by chance.

    Attributes:
        labels: How clearly it bears on the labels.
        errors: How clearly on what is still unexplained.
        fit: How much of the labels its features explain, if they are few.
    """

    labels: float
    errors: float
    fit: float


@dataclass
class Probe:
    """Fits experts to the labels `y` of `train`. It is never told those of `held`.

    Attributes:
        width: About how many instances `sampler` gives a root.
        labelled: More roots, to confirm that a path has no instances.
        coverage: For each path sampled so far, the share of roots with instances.
    """

    reader: Reader
    sampler: Callable[[Sequence[MetaPath]], MetaPathSampler]
    width: int
    seeds: Sequence[int]
    task: Task
    train: Tensor
    y: Tensor
    held: Tensor
    labelled: Tensor
    coverage: dict[MetaPath, float]

    def __post_init__(self) -> None:
        self.roots = torch.cat([self.train, self.held])
        self.targets = self.task.indicators(self.y)
        self.weight = torch.ones(len(self.y), dtype=torch.float32)
        if self.task.multi_label:  # Rare labels would otherwise count for little.
            self.targets /= 2 * self.targets.std(dim=0, correction=0).clamp(min=0.05)
        elif self.task.weight is not None:
            self.weight = self.task.weight[self.y].float() ** 2  # Classes weigh alike.
            self.weight /= self.weight.mean()

    def root_experts(
        self, choice: Choice | None = None, keep_weights: bool = False
    ) -> list[Expert]:
        nodes, place = self.roots.sort()
        ones = torch.ones(len(nodes), dtype=torch.float32)
        matrix = csc_array((ones.numpy(), place.numpy(), range(len(nodes) + 1)))
        found = Pool({0: Reach(matrix, matrix, nodes)}, ones, ones, ones)
        return self._experts(None, found, choice, keep_weights)

    def experts(
        self,
        positions: Positions,
        choice: Choice | None = None,
        keep_weights: bool = False,
    ) -> dict[MetaPath, list[Expert]]:
        """With a `choice`, fits only those experts."""
        pools = self._pools(positions)
        return {
            path: self._experts(path, found, choice, keep_weights)
            for path, found in pools
        }

    def screen(
        self, positions: Positions, errors: Tensor
    ) -> Iterator[tuple[MetaPath, Promise]]:
        """The first rows of `errors` must be those of `train`."""
        targets = [_centre(self.targets), _centre(errors[: len(self.y)])]
        for path, found in self._pools(positions):
            readings = chain(*self.reader.readings(path, found))
            cheap = [r for r in readings if r.view != "hidden" and r.mean != "sqrt"]
            scores = [[0.0, 0.0, 0.0]]
            for reading, design, _ in self._inputs(cheap, found):
                fit = self._quick_fit(design) if reading.view == "features" else 0.0
                scores.append([*resemblance(design, targets), fit])
            yield path, Promise(*map(max, zip(*scores, strict=True)))

    def screen_tails(
        self, ids: Reading, paths: Iterable[MetaPath]
    ) -> Iterator[tuple[Reading, float]]:
        """Tells how well the features at the ends of `paths`, which go on from the
        identities `ids`, fit in their place."""
        assert ids.metapath is not None
        readings = [
            ids._replace(metapath=path, view=view)
            for path in paths
            if self.reader.tails.can_sum(path.edge_types[ids.position :])
            for view in TAIL_VIEWS
        ]
        if not readings:
            return
        ((_, found),) = self._pools({ids.metapath: [ids.position]})
        for reading, design, _ in self._inputs(readings, found):
            yield reading, self._quick_fit(design)

    def fit_of(self, left_out: Tensor) -> float:
        match = F.cosine_similarity(
            left_out.flatten(), _centre(self.targets).flatten(), 0
        )
        return float(match) * len(self.y) ** 0.5

    def _quick_fit(self, design: Design) -> float:
        if design.dense is None or design.width > _NARROW:
            return 0.0
        ((_, left_out),) = ridge(design, self.targets, self.weight, PENALTIES[:1])
        return self.fit_of(left_out)

    def _pools(self, positions: Positions) -> Iterator[tuple[MetaPath, Pool]]:
        size = len(self.roots) * len(self.seeds) * self.width
        size *= max(map(len, positions.values()), default=1)
        step = max(1, _MAX_ENTRIES // size)
        for group in map(dict, batched(positions.items(), step)):
            sampler = self.sampler([*group])
            for path, found in pool(sampler, group, self.roots, self.seeds):
                self.coverage[path] = float(found.present.mean())
                yield path, found
            if empty := [path for path in group if self.coverage[path] == 0]:
                self.coverage |= self.sampler(empty).coverage(
                    self.labelled, self.seeds[0]
                )

    def _inputs(self, readings: Iterable[Reading], found: Pool) -> Iterator[Inputs]:
        """Leaves out those that are alike for all roots."""
        for reading in readings:
            inputs = self.reader.inputs(reading, found, self.roots, self.weight)
            if inputs.design.variance > 0:
                yield inputs

    def _worth_fitting(self, group: list[Reading], found: Pool) -> Iterator[Inputs]:
        """Yields the better kind of mean, unless a quick test can spare the cubic cost
        of a wide regression."""
        scored = (
            (resemblance(inputs.design, [_centre(self.targets)])[0], inputs)
            for inputs in self._inputs(group, found)
        )
        score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
        if best is not None and (
            score > 1 or best.design.dense is not None or len(self.y) <= _FEW_ROOTS
        ):
            yield best

    def _experts(
        self,
        path: MetaPath | None,
        found: Pool,
        choice: Choice | None,
        keep_weights: bool,
    ) -> list[Expert]:
        inputs: Iterable[Inputs]
        if choice is None:
            groups = self.reader.readings(path, found)
            inputs = (i for group in groups for i in self._worth_fitting(group, found))
        else:
            inputs = self._inputs((r for r in choice if r.metapath == path), found)
        experts = []
        for reading, design, weights in inputs:
            penalties = PENALTIES if choice is None else choice[reading]
            solutions, left_out = zip(
                *ridge(design, self.targets, self.weight, penalties), strict=True
            )
            if reading.view == "labels":
                left_out = self._left_out_by_folds(reading, found, penalties)
            for penalty, solution, own in zip(
                penalties, solutions, left_out, strict=True
            ):
                held_out = design.times(solution)[len(self.y) :].clone()
                kept = weights(solution) if keep_weights else None
                offset = (design.mean @ solution).view(-1)
                experts.append(Expert(reading, penalty, own, held_out, kept, offset))
        return experts

    def _left_out_by_folds(
        self, reading: Reading, found: Pool, penalties: Sequence[float]
    ) -> tuple[Tensor, ...]:
        """A root's label is in the inputs of others, so leaving out its row is not
        enough: behind a hub, the mean of all labels but one betrays that one. Here a
        fold's labels are in no input of the regression that predicts it."""
        out = self.targets.new_zeros(len(penalties), *self.targets.shape)
        folds = torch.arange(len(self.y)) % _NUM_FOLDS
        for fold in (folds == number for number in folds.unique()):
            weight, withheld = self.weight * ~fold, self.train[fold]
            _, design, _ = self.reader.inputs(
                reading, found, self.roots, weight, withheld
            )
            if not design.variance:
                continue
            fits = ridge(design, self.targets, weight, penalties)
            for own, (solution, _) in zip(out, fits, strict=True):
                own[fold] = design.times(solution)[: len(fold)][fold]
        return out.unbind()


def _centre(rows: Tensor) -> Tensor:
    return rows - rows.mean(dim=0)
