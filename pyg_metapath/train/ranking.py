"""Orders the metapaths of a trained model."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from pyg_metapath.metapath import MetaPath
from pyg_metapath.train.trainer import Trainer


class PathScore(NamedTuple):
    r"""One line of a ranking.

    Attributes:
        metapath: The path.
        importance: What the ranking is ordered by: by default how much the
            validation loss rises without this path, or else :attr:`attention`.
        attention: The path's weight; for HAHE, its mean over the validation nodes.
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


@torch.no_grad()
def rank_paths(trainer: Trainer, seeds: Sequence[int]) -> Ranking:
    """Measures the rise in validation loss when a path tells nothing about each root.

    An encoder can grow to offset a small weight, so attention alone may mislead.
    """
    model, recipe, roots = trainer.model, trainer.settings, trainer.split.val
    logits, without, attention = recipe.ablate(model, trainer.feed, roots, seeds)
    importance = attention.tolist()
    if recipe.rank_by == "effect":
        full, *losses = (
            trainer.task.loss(x, trainer.y[roots]) for x in [logits, *without]
        )
        importance = [float(loss - full) for loss in losses]
    entries = map(PathScore, model.metapaths, importance, attention.tolist())
    return Ranking(sorted(entries, key=lambda entry: -entry.importance))
