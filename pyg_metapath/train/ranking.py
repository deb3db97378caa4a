"""Orders the metapaths of a trained model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import GraphMSE
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.task import Task


class PathScore(NamedTuple):
    r"""One line of a ranking.

    Attributes:
        metapath: The path.
        importance: What the ranking is ordered by: by default how much the
            validation loss rises without this path, or else :attr:`attention`.
        attention: The path's weight in the model.
    """

    metapath: MetaPath
    importance: float
    attention: float


class Ranking(list[PathScore]):
    r"""The paths of a model, best first. Prints as a table."""

    def __repr__(self) -> str:
        lines = [
            f"{rank:4d}  {e.importance:z10.3f}  {e.attention:9.3f}  {e.metapath}"
            for rank, e in enumerate(self, start=1)
        ]
        return "\n".join(["rank  importance  attention  metapath", *lines])


def rank_by_attention(model: GraphMSE) -> Ranking:
    return _rank(model, list(model.attention.values()))


def rank_by_effect(
    model: GraphMSE,
    feed: Feed,
    task: Task,
    roots: Tensor,
    y: Tensor,
    seeds: Sequence[int],
) -> Ranking:
    """Measures the rise in loss when a path tells nothing about each root.

    An encoder can grow to offset a small weight, so attention alone may mislead.
    The logits are a sum over paths, and one path's term is replaced by its mean.
    """

    def terms(
        x_dict: Mapping[str, Tensor], found: Mapping[MetaPath, Instances]
    ) -> Tensor:
        embedding, paths = model.embed(x_dict, found, return_paths=True)
        weighted = paths * model.conv.selection.weight.unsqueeze(1)
        by_path = weighted @ model.classifier.weight.T
        return torch.cat([model.classifier(embedding).unsqueeze(1), by_path], dim=1)

    logits, *by_path = feed.evaluate(terms, roots, seeds).unbind(1)
    full = task.loss(logits, y)
    rises = [task.loss(logits - (t - t.mean(dim=0)), y) - full for t in by_path]
    return _rank(model, [float(rise) for rise in rises])


def _rank(model: GraphMSE, importance: Sequence[float]) -> Ranking:
    entries = map(PathScore, model.metapaths, importance, model.attention.values())
    return Ranking(sorted(entries, key=lambda entry: -entry.importance))
