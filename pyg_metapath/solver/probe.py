"""Measures what paths tell about the labels of some training nodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from scipy.sparse import csc_array
from torch import Tensor

from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.solved import Reading, Weights
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.solver.pooling import Pool, Reach, pool
from pyg_metapath.solver.reader import Inputs, Reader
from pyg_metapath.solver.ridge import resemblance, ridge
from pyg_metapath.task import Task

PENALTIES = (1.0, 10.0)  # Chosen on validation scores.
_MAX_ENTRIES = 2**24  # Paths are pooled in groups of about this many instances.
_INSTANCES_PER_ROOT = 256

Positions = Mapping[MetaPath, Sequence[int]]
Choice = Mapping[Reading, Sequence[float]]  # The penalties to try for each.


class Expert(NamedTuple):
    """One regression of the labels on one reading.

    Attributes:
        left_out: For each training root, its prediction from the others.
        held_out: Its predictions for the other roots.
        weights: For the model, if they were kept.
        offset: What to subtract from their output, if a root has instances.
    """

    reading: Reading
    penalty: float
    left_out: Tensor
    held_out: Tensor
    weights: Weights | None
    offset: Tensor


class Promise(NamedTuple):
    """How clearly a path bears on the labels, and on what is still unexplained."""

    labels: float
    errors: float


@dataclass
class Probe:
    """Fits experts to the labels `y` of `train`. It is never told those of `held`.

    Attributes:
        coverage: For each path sampled so far, the share of roots with instances.
    """

    reader: Reader
    sampler: Callable[[Sequence[MetaPath]], MetaPathSampler]
    seeds: Sequence[int]
    task: Task
    train: Tensor
    y: Tensor
    held: Tensor
    coverage: dict[MetaPath, float]

    def __post_init__(self) -> None:
        self.roots = torch.cat([self.train, self.held])
        self.targets = self.task.indicators(self.y)
        self.weight = torch.ones(len(self.y), dtype=torch.float32)
        if self.task.multi_label:  # Rare labels would otherwise count for little.
            self.targets /= 2 * self.targets.std(dim=0, correction=0).clamp(min=0.05)
        elif self.task.weight is not None:
            self.weight = self.task.weight[self.y].float() ** BAL
            self.weight /= self.weight.mean()

    def root_experts(self, choice: Choice | None = None) -> list[Expert]:
        nodes, place = self.roots.sort()
        ones = torch.ones(len(nodes), dtype=torch.float32)
        matrix = csc_array((ones.numpy(), place.numpy(), range(len(nodes) + 1)))
        return self._experts(None, Pool({0: Reach(matrix, nodes)}, ones, ones), choice)

    def experts(
        self, positions: Positions, choice: Choice | None = None
    ) -> dict[MetaPath, list[Expert]]:
        """With a `choice`, fits only those experts, and keeps their weights."""
        pools = self._pools(positions)
        return {path: self._experts(path, found, choice) for path, found in pools}

    def screen(
        self, positions: Positions, errors: Tensor
    ) -> Iterator[tuple[MetaPath, Promise]]:
        targets = [t - t.mean(dim=0) for t in (self.targets, errors[: len(self.y)])]
        for path, found in self._pools(positions):
            inputs = self._inputs(path, found, lambda r: r.view != "hidden")
            scores = [resemblance(each.design, targets) for each in inputs]
            yield (
                path,
                Promise(*map(max, zip([0.0, 0.0], *scores, [0.0, 0.0], strict=True))),
            )

    def _pools(self, positions: Positions) -> Iterator[tuple[MetaPath, Pool]]:
        paths = list(positions)
        size = len(self.roots) * len(self.seeds) * _INSTANCES_PER_ROOT
        step = max(
            1, _MAX_ENTRIES // (size * max(map(len, positions.values()), default=1))
        )
        for start in range(0, len(paths), step):
            group = {path: positions[path] for path in paths[start : start + step]}
            for path, found in pool(
                self.sampler([*group]), group, self.roots, self.seeds
            ):
                self.coverage[path] = float(found.present.mean())
                yield path, found

    def _inputs(
        self, path: MetaPath | None, found: Pool, wanted: Callable[[Reading], bool]
    ) -> Iterator[Inputs]:
        return self.reader.inputs(path, found, self.roots, self.weight, wanted)

    def _experts(
        self, path: MetaPath | None, found: Pool, choice: Choice | None
    ) -> list[Expert]:
        experts = []
        inputs = self._inputs(path, found, lambda r: choice is None or r in choice)
        for reading, design, weights in inputs:
            penalties = PENALTIES if choice is None else choice[reading]
            fits = ridge(design, self.targets, self.weight, penalties)
            for penalty, (coefficients, left_out) in zip(penalties, fits, strict=True):
                held_out = design.times(coefficients)[len(self.y) :]
                kept = None if choice is None else weights(coefficients)
                offset = (design.mean @ coefficients).view(-1)
                experts.append(
                    Expert(reading, penalty, left_out, held_out, kept, offset)
                )
        return experts


BAL = 1
