"""How `fit` trains HAHE."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.enumeration import enumerate_round_trips
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import HAHE
from pyg_metapath.sampler import EndNodeSampler
from pyg_metapath.train.recipe import Recipe

_ENOUGH_PATHS = 12  # Longer paths are left out where they would pass this.


@dataclass(frozen=True, kw_only=True)
class HAHERecipe(Recipe):
    PAPER: ClassVar[dict[str, Any]] = {
        "structure": "ends",
        "node_features": False,
        "preferences": "table",
        "dropout": 0.0,
        "prediction_samples": 1,
        "lr": 5e-4,
        "weight_decay": 0.0,
        "balance_classes": False,
        "batch_size": 512,
        "pretrain_epochs": 100,
        "patience": 20,
        "monitor": "macro_f1",
        "rank_by": "attention",
    }

    num_neighbors: Any = 100

    hidden_channels: int = 128
    preference_channels: int = 64
    structure: str | None = "middles"
    node_features: bool = True
    preferences: str = "derived"
    combine: str = "attention"
    dropout: float = 0.5
    scale_features: bool = True

    def feature_types(self, node_types: Sequence[str]) -> Sequence[str]:
        return node_types[:1] if self.node_features else []

    def candidates(
        self, data: HeteroData, target: str, max_hops: int | None
    ) -> list[MetaPath]:
        hops = self.hop_limit(max_hops)
        chosen: list[MetaPath] = []
        for paths in enumerate_round_trips(data, target, hops):
            if max_hops is None and chosen and len(chosen + paths) > _ENOUGH_PATHS:
                break
            chosen += _joining_others(data, paths)
        if not chosen:
            raise ValueError(
                f"No metapath of up to {hops} hops joins two '{target}' nodes, which "
                f"HAHE needs; raise 'max_hops' or use model='graphmse'"
            )
        return chosen

    def sampler(self, data: HeteroData, paths: Sequence[MetaPath]) -> EndNodeSampler:
        return EndNodeSampler(data, paths, self.num_neighbors, max_bytes=self.max_bytes)

    def model(
        self, data: HeteroData, paths: Sequence[MetaPath], num_classes: int
    ) -> HAHE:
        return HAHE.from_data(data, paths, num_classes, **self.model_options())


def _joining_others(data: HeteroData, paths: list[MetaPath]) -> list[MetaPath]:
    """Drops the paths, such as business-review-business, that only lead back."""
    joining = []
    for path in paths:
        sampler = EndNodeSampler(data, [path], num_neighbors=2)
        parts = torch.arange(graph.count_nodes(data, sampler.root_type)).split(1024)
        rows = (sampler.sample(part, 0, padded=False)[path].packed for part in parts)
        if any((root != end).any() for root, end in map(Tensor.t, rows)):
            joining.append(path)
    return joining
