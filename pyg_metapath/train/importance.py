"""Measures on validation nodes what each metapath adds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_metapath.blend import blend, blend_each
from pyg_metapath.metapath import MetaPath
from pyg_metapath.ranking import PathScore, Ranking
from pyg_metapath.task import Task

_MAX_NODES = 4096
_MAX_STEPS = 16  # Paths after these are all measured against the same ones.
_MAX_VALUES = 2**24
_SURPRISE = 5.0  # In nats. A useless path gains this much about once in 1,000 fits.


class Evidence(NamedTuple):
    """What a model says about the nodes of :func:`judges`.

    Attributes:
        root: The part of the logits that comes from their own features.
        terms: The part that comes from each path.
        attention: The weight of each path that is in the model.
        coverage: That of every path that was examined.
    """

    root: Tensor
    terms: Mapping[MetaPath, Tensor]
    attention: Mapping[MetaPath, float]
    coverage: Mapping[MetaPath, float]


class _Gain(NamedTuple):
    mean: float = 0.0
    spread: float = 0.0


def judges(nodes: Tensor) -> Tensor:
    """Thins out many nodes evenly."""
    return nodes[:: math.ceil(len(nodes) / _MAX_NODES)]


def rank_paths(evidence: Evidence, task: Task, y: Tensor, rank_by: str) -> Ranking:
    """Removing one path at a time would find nothing in two that say the same. So the
    paths are added, the best next, and each is credited with its own fall in loss."""
    gains, alone = _add_in_turn(evidence, task, y)
    least = (_SURPRISE + math.log(max(len(gains), 1))) / len(y)
    scores: dict[MetaPath, PathScore] = {}
    for path in sorted(evidence.coverage, key=len):
        gain, attention = gains.get(path, _Gain()), evidence.attention.get(path, 0.0)
        important = gain.mean > max(least, 2 * gain.spread)
        importance = attention if rank_by == "attention" else gain.mean
        if rank_by == "effect" and not important:  # Chance must not beat a prefix.
            above = (scores[p].importance for p in path.prefixes()[:-1] if p in scores)
            importance = min(importance, min(above, default=importance))
        scores[path] = PathScore(
            path,
            importance,
            gain.spread,
            important,
            alone.get(path),
            attention,
            evidence.coverage[path],
        )
    return Ranking(
        sorted(
            scores.values(),
            key=_order,
        )
    )


def _order(entry: PathScore) -> tuple[float, ...]:
    return -entry.importance, entry.coverage == 0, len(entry.metapath), -entry.attention


def _add_in_turn(
    evidence: Evidence, task: Task, y: Tensor
) -> tuple[dict[MetaPath, _Gain], dict[MetaPath, float]]:
    terms = {path: _standard(term) for path, term in evidence.terms.items()}
    taken = [_standard(evidence.root)]
    gains: dict[MetaPath, _Gain] = {}
    alone: dict[MetaPath, float] = {}
    while terms:
        falls = _falls(torch.cat(taken), terms, task, y)
        measured = {path: _summarise(fall) for path, fall in falls.items()}
        alone = alone or {path: gain.mean for path, gain in measured.items()}
        gains |= measured
        best = max(measured, key=lambda path: measured[path].mean)
        if len(taken) > _MAX_STEPS or measured[best].mean * len(y) < 0.5:
            break
        for path in (prefix for prefix in best.prefixes() if prefix in terms):
            lead = _summarise(falls[best] - falls[path])
            if lead.mean <= min(2 * lead.spread, measured[best].mean / 4):
                taken.append(terms.pop(path))
                break
    return gains, alone


def _falls(
    taken: Tensor, terms: Mapping[MetaPath, Tensor], task: Task, y: Tensor
) -> dict[MetaPath, Tensor]:
    """Returns each node's fall in loss if one more term joins the mixture. Weights are
    fitted anew, so an encoder's scale plays no part."""
    now = blend(taken[None], task, y)
    base = now.logits - now.bias
    paths, falls = list(terms), {}
    step = max(1, _MAX_VALUES // base.numel())
    for start in range(0, len(paths), step):
        some = paths[start : start + step]
        after = blend_each(base, [base[:0], *(terms[path] for path in some)], task, y)
        for path, weight, losses in zip(
            some, after.weight[1:, -1], after.losses[1:], strict=True
        ):
            falls[path] = (after.losses[0] - losses) * (weight > 0)
    return falls


def _standard(term: Tensor) -> Tensor:
    term = term.float() - term.float().mean(dim=0)
    size = term.square().mean().sqrt()
    return (term / size if size > 1e-6 else torch.zeros_like(term))[None]


def _summarise(falls: Tensor) -> _Gain:
    spread = falls.std(correction=0) / math.sqrt(len(falls))
    return _Gain(max(float(falls.mean()), 0.0), float(spread))
