"""How `fit` trains GraphMSE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from torch_geometric.data import HeteroData

from pyg_metapath.checks import check_choice, check_seconds
from pyg_metapath.enumeration import check_reaches_any, enumerate_metapaths
from pyg_metapath.files import FilePath
from pyg_metapath.index import GraphIndex
from pyg_metapath.index.contents import Contents
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import GraphMSE
from pyg_metapath.sampler import MetaPathSampler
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
_SOLVER_SETTINGS = "solver", "search_seconds", "node_ids"
# The closed form has no use for any other, so giving one selects gradient descent.
_COMMON_SETTINGS = (
    *_SAMPLER_SETTINGS,
    *_SOLVER_SETTINGS,
    "num_neighbors",
    "max_bytes",
    "prediction_samples",
    "train_subset",
    "balance_classes",
    "scale_features",
    "top_k",
    "rank_by",
)


@dataclass(frozen=True, kw_only=True)
class GraphMSERecipe(Recipe):
    PAPER: ClassVar[dict[str, Any]] = {
        "solver": "adam",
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

    solver: str = "auto"
    search_seconds: float = 240
    node_ids: bool = True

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

    @classmethod
    def make(cls, preset: str | None, settings: dict[str, Any]) -> Self:
        if any(name not in _COMMON_SETTINGS for name in settings):
            settings = {"solver": "adam"} | settings
        return super().make(preset, settings)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("solver", self.solver, ("auto", "ridge", "adam"))
        check_seconds("search_seconds", self.search_seconds)

    def describe(self) -> dict[str, str]:
        budget = None if self.solver == "adam" else self.max_bytes  # It bounds λ.
        return super().describe() | {"setting 'max_bytes'": repr(budget)}

    def hop_limit(self, max_hops: int | None) -> int:
        """Long paths are affordable only where they are screened and λ is ours."""
        is_costly = self.solver == "adam" or self.num_neighbors is not None
        return 2 if max_hops is None and is_costly else super().hop_limit(max_hops)

    def for_other_graph(self) -> Self:
        return replace(self, index=None)

    @property
    def contents(self) -> Contents:
        return Contents(weight_attr=self.weight_attr, time_attr=self.time_attr)

    def candidates(
        self, data: HeteroData, target: str, max_hops: int | None
    ) -> list[MetaPath]:
        paths = enumerate_metapaths(data, target, self.hop_limit(max_hops))
        check_reaches_any(paths, target)
        return paths

    def sampler(
        self, data: HeteroData, paths: Sequence[MetaPath], **options: Any
    ) -> MetaPathSampler:
        options |= {name: getattr(self, name) for name in _SAMPLER_SETTINGS}
        bounds = 10 if self.num_neighbors is None else self.num_neighbors
        return MetaPathSampler(data, paths, bounds, max_bytes=self.max_bytes, **options)

    def model(
        self, data: HeteroData, paths: Sequence[MetaPath], num_classes: int
    ) -> GraphMSE:
        options = self.model_options(*_SAMPLER_SETTINGS, *_SOLVER_SETTINGS)
        model = GraphMSE.from_data(data, paths, num_classes, **options)
        if model.transductive_types and not self.node_ids:
            raise ValueError(
                f"With node_ids=False, gradient descent needs features for "
                f"{model.transductive_types}; use solver='ridge' or other metapaths"
            )
        return model
