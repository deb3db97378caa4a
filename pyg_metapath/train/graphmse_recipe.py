"""How `fit` trains GraphMSE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.enumeration import enumerate_metapaths
from pyg_metapath.files import FilePath
from pyg_metapath.index import GraphIndex
from pyg_metapath.index.contents import Contents
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import GraphMSE
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.recipe import Recipe

_SAMPLER_SETTINGS = (
    "revisit",
    "max_instances",
    "weight_attr",
    "time_attr",
    "time_window",
    "temporal_strategy",
    "index",
)


@dataclass(frozen=True, kw_only=True)
class GraphMSERecipe(Recipe):
    PAPER: ClassVar[dict[str, Any]] = {
        "revisit": True,
        "act": "sigmoid",
        "aggr": "sum",
        "count_weight": False,
        "dropout": 0.0,
        "scale_features": False,
        "resample": False,
        "prediction_samples": 1,
        "lr": 0.01,
        "balance_classes": False,
        "batch_size": 100,
        "batches_per_epoch": 5,
        "pretrain_epochs": 50,
        "epochs": 50,
        "patience": None,
        "monitor": "macro_f1",
        "rank_by": "attention",
    }

    num_neighbors: Any = 10
    revisit: bool = False
    max_instances: int | None = None
    weight_attr: str | None = None
    time_attr: str | None = None
    time_window: int | None = None
    temporal_strategy: str = "uniform"
    index: GraphIndex | FilePath | None = None

    hidden_channels: int | Sequence[int] = ()
    act: Any = "relu"
    aggr: str = "mean"
    count_weight: bool = True
    intermediate: bool = True
    align: bool = True
    channels_per_type: int = 40
    embedding_channels: int = 64
    dropout: float = 0.5
    scale_features: bool = True

    def for_other_graph(self) -> Self:
        return replace(self, index=None)

    @property
    def contents(self) -> Contents:
        return Contents(weight_attr=self.weight_attr, time_attr=self.time_attr)

    def candidates(
        self, data: HeteroData, target: str, max_hops: int | None
    ) -> list[MetaPath]:
        paths = enumerate_metapaths(data, target, 2 if max_hops is None else max_hops)
        if not paths:
            raise ValueError(f"No relation starts or ends at '{target}'")
        return paths

    def sampler(self, data: HeteroData, paths: Sequence[MetaPath]) -> MetaPathSampler:
        options = {name: getattr(self, name) for name in _SAMPLER_SETTINGS}
        return MetaPathSampler(
            data, paths, self.num_neighbors, max_bytes=self.max_bytes, **options
        )

    def model(
        self, data: HeteroData, paths: Sequence[MetaPath], num_classes: int
    ) -> GraphMSE:
        options = self.model_options(*_SAMPLER_SETTINGS)
        return GraphMSE.from_data(data, paths, num_classes, **options)

    def ablate(
        self, model: GraphMSE, feed: Feed, roots: Tensor, seeds: Sequence[int]
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        attention = model.conv.selection.weight

        def terms(x_dict: dict[str, Tensor], found: InstanceDict) -> Tensor:
            """The logits, and then what each path adds to them."""
            embedding, paths = model.embed(x_dict, found, return_paths=True)
            by_path = (paths * attention.unsqueeze(1)) @ model.classifier.weight.T
            return torch.cat([model.classifier(embedding).unsqueeze(1), by_path], dim=1)

        logits, *by_path = feed.evaluate(model, roots, seeds, terms).unbind(1)
        return logits, [logits - (t - t.mean(dim=0)) for t in by_path], attention
