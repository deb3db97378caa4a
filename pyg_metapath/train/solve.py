"""Chooses GraphMSE's paths, λ and regularisation, and fits it in closed form."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from pyg_metapath.enumeration import hops_from, hops_within
from pyg_metapath.graph import end_types
from pyg_metapath.metapath import MetaPath, hops_of
from pyg_metapath.nn import SolvedGraphMSE
from pyg_metapath.solver.assemble import assemble, refit
from pyg_metapath.solver.interactions import find_interactions
from pyg_metapath.solver.probe import Positions, Probe
from pyg_metapath.solver.reader import Reader
from pyg_metapath.solver.search import Search
from pyg_metapath.solver.stack import Stack
from pyg_metapath.train.feed import checked_features
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.importance import Evidence
from pyg_metapath.train.problem import Problem
from pyg_metapath.train.sampling import FULL, GLANCE, Sampling

# The training roots of each stage. A regression's time is cubic in their number.
_GLANCE_ROOTS, _SEARCH_ROOTS, MAX_ROOTS = 640, 1536, 5000
_FEW_OF_A_CLASS = 8  # So many of each class come first.
_MAX_TAKEN = 32  # More given paths than this are searched, not all taken.
_DEFAULT_WIDTH, _MAX_WIDTH = 1_000, 20_000
_MAX_INTERACTION_TESTS = 32


class Solution(NamedTuple):
    """A model, with the λ that it needs and what the search found out.

    Attributes:
        interacting: The paths that call for a hidden layer.
    """

    model: SolvedGraphMSE
    num_neighbors: Any
    evidence: Evidence
    history: list[dict[str, Any]]
    interacting: list[MetaPath]


class Solver:
    """Validation labels go into `history`, and bear on nothing else.

    Args:
        paths: The candidates, or `None` to grow them up to `max_hops`.

    Attributes:
        recipe: The one given, with the index that all samplers share.
    """

    def __init__(
        self,
        problem: Problem,
        recipe: GraphMSERecipe,
        paths: Sequence[MetaPath] | None,
        max_hops: int | None,
    ) -> None:
        self._start = time.monotonic()
        self._problem, self._exhaustive = problem, max_hops is not None
        self._max_hops = recipe.hop_limit(max_hops)
        data, target = problem.data, problem.target
        self._onward = cache(partial(hops_from, data))
        if paths is None:
            hops = hops_within(self._onward, target, self._max_hops)
        else:
            hops = hops_of(paths)
        self._types = end_types(hops)
        num_roots = min(len(problem.split.train), MAX_ROOTS) + len(problem.judges)
        self._sampling = Sampling(problem, recipe, hops, num_roots)
        self.recipe = self._sampling.recipe

    def solve(self, paths: Sequence[MetaPath] | None) -> Solution:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            probe = self._probe()
            history: list[dict[str, Any]] = []
            search = self._search(probe, paths, partial(self._record, history))
            widest = self._with_roots(probe, MAX_ROOTS)
            stack = refit(search.stack, widest)
            self._record(history, stack)

            used = {expert.reading.metapath for expert in stack.experts}
            kept = [path for path in search.examined if path in used]
            if paths is not None and len(paths) <= _MAX_TAKEN:
                kept = list(paths)
            model = assemble(stack, widest, kept or [next(iter(probe.coverage))])
            root, *terms = search.stack.alone([search.root, *search.examined.values()])
            tested = sorted(probe.coverage, key=len)[:_MAX_INTERACTION_TESTS]
            if self.recipe.solver == "ridge":  # Nothing would act on them.
                tested = []
            interacting = find_interactions(
                search.looks[0], tested, search.stack.errors
            )

        by_path = dict(zip(search.examined, terms, strict=True))
        y = self._problem.y[probe.roots]
        evidence = Evidence(
            y, len(probe.held), root, by_path, model.attention, probe.coverage
        )
        bounds = self._sampling.bounds(model.metapaths)
        return Solution(model, bounds, evidence, history, interacting)

    def _probe(self) -> Probe:
        problem, recipe = self._problem, self.recipe
        train, task = problem.split.train, problem.task
        reader = Reader(
            checked_features(problem.data, self._types),
            self._sampling.index,
            problem.target,
            train,
            task.indicators(problem.y[train]),
            recipe.scale_features,
            recipe.node_ids,
        )
        probe = Probe(
            reader,
            self._sampling.full,
            FULL[-1],
            problem.seeds,
            task,
            train,
            problem.y[train],
            problem.judges,
            problem.labelled,
            coverage={},
        )
        return self._with_roots(probe, _SEARCH_ROOTS)

    def _with_roots(self, probe: Probe, count: int, **changes: Any) -> Probe:
        problem = self._problem
        generator = torch.Generator().manual_seed(problem.seeds[0])
        train = problem.split.train
        train = train[torch.randperm(len(train), generator=generator)]
        train = _rare_first(train, problem.task.indicators(problem.y[train]))[:count]
        return replace(probe, train=train, y=problem.y[train], **changes)

    def _search(
        self,
        probe: Probe,
        paths: Sequence[MetaPath] | None,
        on_change: Callable[[Stack], None],
    ) -> Search:
        second = replace(probe, held=probe.held[:0], seeds=probe.seeds[:2])
        glance = self._with_roots(
            second,
            _GLANCE_ROOTS,
            sampler=self._sampling.glance,
            seeds=probe.seeds[:1],
            width=GLANCE[-1],
        )
        widened = self._sampling.widened
        deadline = self._start + self.recipe.search_seconds
        with tqdm(
            desc="search", total=0, unit="path", disable=not self._problem.progress
        ) as bar:
            search = Search(probe, (glance, second), widened, deadline, on_change, bar)
            if paths is None:
                width = _MAX_WIDTH if self._exhaustive else _DEFAULT_WIDTH
                search.grow(self._onward, self._max_hops, width, self._exhaustive)
            elif len(paths) <= _MAX_TAKEN:
                search.take(_positions(paths))
            else:
                positions = _positions(paths)
                for _, level in groupby(sorted(paths, key=len), len):
                    search.consider({path: positions[path] for path in level})
        search.finish()
        if search.cut_short:
            warnings.warn(
                f"The search stopped after {len(probe.coverage):,} metapaths; raise "
                f"'search_seconds' ({self.recipe.search_seconds}) to examine the rest",
                stacklevel=1,
            )
        return search

    def _record(self, history: list[dict[str, Any]], stack: Stack) -> None:
        problem = self._problem
        y = problem.y[problem.judges]
        history.append(
            {
                "phase": "search",
                "seconds": time.monotonic() - self._start,
                "train_loss": stack.loss,
                **problem.task.validate(stack.held_out, y),
            }
        )


def _positions(paths: Sequence[MetaPath]) -> Positions:
    """A path leaves to its prefix, if that is a candidate, the node where it ends."""
    given = set(paths)
    return {
        path: [len(p) for p in path.prefixes() if p == path or p not in given]
        for path in paths
    }


def _rare_first(nodes: Tensor, indicators: Tensor) -> Tensor:
    is_early = (indicators * (indicators.cumsum(dim=0) <= _FEW_OF_A_CLASS)).any(dim=1)
    return torch.cat([nodes[is_early], nodes[~is_early]])
