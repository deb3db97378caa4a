"""What each way of fitting a model is given, and what it returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import HAHE, GraphMSE, SolvedGraphMSE
from pyg_metapath.ranking import Ranking
from pyg_metapath.ranks import Ranks
from pyg_metapath.task import Task
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.importance import Evidence, rank_paths
from pyg_metapath.train.recipe import Recipe
from pyg_metapath.train.splits import Split

Model = SolvedGraphMSE | GraphMSE | HAHE

_MAX_NODES = 4096


@dataclass(frozen=True)
class Problem:
    """`y` holds no label outside the training and validation nodes.

    Attributes:
        seeds: Those of the samples that a prediction averages.
    """

    data: HeteroData
    target: str
    y: Tensor
    split: Split
    task: Task
    seeds: Sequence[int]
    device: torch.device
    ranks: Ranks
    progress: bool

    @property
    def judges(self) -> Tensor:
        """The validation nodes on which paths are measured."""
        return _thin(self.split.val)

    @property
    def labelled(self) -> Tensor:
        """Training and validation nodes that stand for all."""
        return torch.cat([_thin(self.split.train), self.judges])

    def feed(self, recipe: Recipe, paths: Sequence[MetaPath]) -> Feed:
        feed = recipe.feed(self.data, paths, self.device)
        feed.divide_among(self.ranks, recipe.batch_size)
        return feed

    def rank(self, evidence: Evidence, recipe: Recipe) -> Ranking:
        return self.ranks.by_first(
            lambda: rank_paths(evidence, self.task, recipe.rank_by)
        )


def _thin(nodes: Tensor) -> Tensor:
    return nodes[:: math.ceil(len(nodes) / _MAX_NODES)]


class Fitted(NamedTuple):
    """A model and how it came about.

    Attributes:
        recipe: With the choices that were left open filled in.
        built_for: The model's paths before any were pruned.
    """

    model: Model
    recipe: Recipe
    feed: Feed
    built_for: Sequence[MetaPath]
    ranking: Ranking
    history: list[dict[str, Any]]
