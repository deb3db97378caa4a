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

_MAX_NODES, _MAX_STEPS, _MAX_VALUES = 4096, 16, 2**22
# Total falls in loss, in nats. A useless term gains about half of a squared normal.
_SLIGHT, _CLEAR = 2.0, 4.0


class Evidence(NamedTuple):
    """Predictions for nodes whose labels they were not fitted to.

    Attributes:
        y: The labels: of training nodes that were left out in turn, if any, and then
            of the validation nodes of :func:`judges`.
        num_judges: How many of them are validation nodes.
        root: The part of the logits that comes from a node's own features.
        terms: The part that comes from each path.
        attention: The weight of each path that is in the model.
        coverage: That of every path that was examined.
    """

    y: Tensor
    num_judges: int
    root: Tensor
    terms: Mapping[MetaPath, Tensor]
    attention: Mapping[MetaPath, float]
    coverage: Mapping[MetaPath, float]


class _Gain(NamedTuple):
    """A fall in loss: its sum over all nodes, and its mean over validation nodes."""

    total: float = 0.0
    mean: float = 0.0
    spread: float = 0.0


def judges(nodes: Tensor) -> Tensor:
    """Thins out many nodes evenly."""
    return nodes[:: math.ceil(len(nodes) / _MAX_NODES)]


def rank_paths(evidence: Evidence, task: Task, rank_by: str) -> Ranking:
    """Removing one path at a time would find nothing in two that say the same. So the
    paths are added, the best next, and each is credited with its own fall in loss."""
    gains, alone = _add_in_turn(evidence, task)
    least = (_CLEAR + math.log(max(len(alone), 1))) / evidence.num_judges
    scores = []
    for path, coverage in evidence.coverage.items():
        _, mean, spread = gains.get(path, _Gain())
        attention = evidence.attention.get(path, 0.0)
        importance = attention if rank_by == "attention" else mean
        single = alone[path].mean if path in alone else None
        important = mean > max(least, 2 * spread)
        scores.append(
            PathScore(
                path,
                importance,
                spread,
                important,
                single,
                attention,
                coverage,
            )
        )
    # Among paths that add nothing, the useful ones lead, each after its prefixes.
    standing = dict.fromkeys(evidence.coverage, 0.0)
    for path, gain in alone.items():
        for prefix in path.prefixes():
            standing[prefix] = max(standing.get(prefix, 0.0), gain.total)
    scores.sort(
        key=lambda e: (
            -e.importance,
            e.coverage == 0,
            -standing[e.metapath],
            len(e.metapath),
        )
    )
    return Ranking(scores)


def _add_in_turn(
    evidence: Evidence, task: Task
) -> tuple[dict[MetaPath, _Gain], dict[MetaPath, _Gain]]:
    """A path holds the nodes of its prefixes, so their terms come with it."""
    terms = {path: _standard(term) for path, term in evidence.terms.items()}
    taken = [_standard(evidence.root)]
    gains: dict[MetaPath, _Gain] = {}
    alone: dict[MetaPath, _Gain] = {}
    while terms and len(gains) < _MAX_STEPS:
        parts = {path: [p for p in path.prefixes() if p in terms] for path in terms}
        options = [torch.cat([terms[p] for p in own]) for own in parts.values()]
        falls = _measure(torch.cat(taken), options, evidence, task)
        measured = dict(zip(parts, falls, strict=True))
        alone = alone or measured
        best = max(measured, key=lambda path: measured[path].total)
        most = measured[best].total
        if gains and most < max(_SLIGHT, 2 * math.log(len(evidence.coverage) / 8)):
            break
        # What the best of so many would lead its prefix by, through chance alone.
        slack = min(max(_CLEAR + math.log(len(terms)), most / 50), most / 2)
        best = next(p for p in parts[best] if measured[p].total >= most - slack)
        taken += (terms.pop(path) for path in parts[best])
        gains[best] = measured[best]
    return gains, alone


def _measure(
    taken: Tensor, options: list[Tensor], evidence: Evidence, task: Task
) -> list[_Gain]:
    """Lets each option's terms join the mixture. Weights are fitted anew, so an
    encoder's scale plays no part."""
    now = blend(taken[None], task, evidence.y)
    base, gains = now.logits - now.bias, []
    step = max(1, _MAX_VALUES // base.numel())
    for start in range(0, len(options), step):
        some = [base[:0], *options[start : start + step]]
        after = blend_each(base, some, task, evidence.y)
        is_used = after.weight[1:, 1:].any(dim=1, keepdim=True)
        for falls in (after.losses[0] - after.losses[1:]) * is_used:
            spread, mean = torch.std_mean(falls[-evidence.num_judges :], correction=0)
            error = float(spread) / evidence.num_judges**0.5
            gains.append(
                _Gain(max(float(falls.sum()), 0), max(float(mean), 0.0), error)
            )
    return gains


def _standard(term: Tensor) -> Tensor:
    term = term.float() - term.float().mean(dim=0)
    size = term.square().mean().sqrt()
    return (term / size if size > 1e-6 else torch.zeros_like(term))[None]
