"""Measures on validation nodes what each metapath adds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_metapath.blend import blend, blend_each, gain_by_chance
from pyg_metapath.metapath import MetaPath
from pyg_metapath.ranking import PathScore, Ranking
from pyg_metapath.task import Task

_MAX_STEPS = 16
# Total falls in loss, in nats. A useless term gains about half of a squared normal.
_SLIGHT, _CLEAR = 2.0, 4.0


class Evidence(NamedTuple):
    """Predictions for nodes whose labels they were not fitted to.

    Attributes:
        y: The labels: of training nodes that were left out in turn, if any, and then
            of validation nodes.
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


def rank_paths(evidence: Evidence, task: Task, rank_by: str) -> Ranking:
    """Removing one path at a time would find nothing in two that say the same. So the
    paths are added, the best next, and each is credited with its own fall in loss."""
    terms = {path: _standard(term) for path, term in evidence.terms.items()}
    gains, alone, spare = _add_in_turn(terms, evidence, task)
    scores = []
    for path, coverage in evidence.coverage.items():
        gain, attention = gains.get(path, _Gain()), evidence.attention.get(path, 0.0)
        score = PathScore(
            metapath=path,
            importance=attention if rank_by == "attention" else gain.mean,
            spread=gain.spread,
            important=_is_clear(gain, evidence),
            alone=alone[path].mean if path in alone else None,
            attention=attention,
            coverage=coverage,
        )
        scores.append(score)

    # Of the other paths, those lead that nearly earned a place, and then those whose
    # own term is useful, each after its prefixes.
    own = _measure(_standard(evidence.root), [*terms.values()], evidence, task)
    standing = dict.fromkeys(evidence.coverage, (0.0, 0.0))
    for path, gain in zip(terms, own, strict=True):
        left = spare.get(path, _Gain()).total
        place = -left * (left > _CLEAR), -gain.total
        for prefix in path.prefixes():
            standing[prefix] = min(standing.get(prefix, place), place)
    scores.sort(key=lambda e: (e.coverage == 0, standing[e.metapath], len(e.metapath)))
    return Ranking(sorted(scores, key=lambda entry: -entry.importance))


def _is_clear(gain: _Gain, evidence: Evidence) -> bool:
    """The validation nodes must agree. If they are too few to rule out chance, a far
    greater gain on the left-out nodes will do, which the search has picked over."""
    chance = _CLEAR + math.log(max(len(evidence.terms), 1))
    return gain.mean > 2 * gain.spread and (
        gain.mean * evidence.num_judges > chance
        or gain.total > 2 * (chance + math.log(len(evidence.coverage)))
    )


def _add_in_turn(
    terms: Mapping[MetaPath, Tensor], evidence: Evidence, task: Task
) -> tuple[dict[MetaPath, _Gain], ...]:
    """Returns the gains of the paths that were added, of each by itself, and of the
    others at the end. A path holds the nodes of its prefixes, so their terms come
    with it."""
    terms = dict(terms)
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
        if gains and most < max(_SLIGHT, gain_by_chance(len(evidence.coverage))):
            return gains, alone, measured
        # What the best of so many would lead its prefix by, through chance alone.
        slack = min(max(_CLEAR + math.log(len(terms)), most / 50), most / 2)
        best = next(p for p in parts[best] if measured[p].total >= most - slack)
        taken += (terms.pop(path) for path in parts[best])
        gains[best] = measured[best]
    return gains, alone, {}


def _measure(
    taken: Tensor, options: list[Tensor], evidence: Evidence, task: Task
) -> list[_Gain]:
    """Lets each option's terms join the mixture. Weights are fitted anew, so an
    encoder's scale plays no part."""
    now = blend(taken[None], task, evidence.y)
    base = now.logits - now.bias
    after = blend_each(base, [base[:0], *options], task, evidence.y)
    before, gains = after[0].losses, []
    for mixture in after[1:]:
        falls = (before - mixture.losses) * mixture.weight[1:].any()
        spread, mean = torch.std_mean(falls[-evidence.num_judges :], correction=0)
        error = float(spread) / evidence.num_judges**0.5
        gains.append(_Gain(max(float(falls.sum()), 0), max(float(mean), 0.0), error))
    return gains


def _standard(term: Tensor) -> Tensor:
    term = term.float() - term.float().mean(dim=0)
    size = term.square().mean().sqrt()
    return (term / size if size > 1e-6 else torch.zeros_like(term))[None]
