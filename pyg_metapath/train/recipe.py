"""The settings of `fit`, and the steps in which its models differ."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import torch
from torch_geometric.data import HeteroData

from pyg_metapath.checks import check_choice, check_int
from pyg_metapath.index.contents import Contents
from pyg_metapath.instances import DEFAULT_MAX_BYTES
from pyg_metapath.metapath import MetaPath, node_types_of
from pyg_metapath.nn import HAHE, GraphMSE
from pyg_metapath.sampler import Sampler
from pyg_metapath.train.feed import Feed

Network = GraphMSE | HAHE  # What gradient descent trains.


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """Each field is a keyword of `fit`; docs/fit.md explains them."""

    PAPER: ClassVar[dict[str, Any]]  # What `preset="paper"` changes.

    num_neighbors: Any = None
    max_bytes: int = DEFAULT_MAX_BYTES
    resample: bool = True
    prediction_samples: int = 4
    train_subset: int | float = 1.0
    lr: float = 0.002
    weight_decay: float = 5e-4
    balance_classes: bool = True
    batch_size: int = 128
    batches_per_epoch: int | None = None
    pretrain_epochs: int = 5
    epochs: int = 100
    patience: int | None = 15
    monitor: str | None = None
    top_k: int | None = None
    rank_by: str = "effect"

    @classmethod
    def make(cls, preset: str | None, settings: dict[str, Any]) -> Self:
        check_choice("preset", preset, (None, "paper"))
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise TypeError(
                f"'fit' has no setting '{unknown[0]}' for this model; it takes {known}"
            )
        base = cls(**(cls.PAPER if preset == "paper" else {}))
        return replace(base, **settings)

    def __post_init__(self) -> None:
        for name in ("prediction_samples", "batch_size", "epochs", "max_bytes"):
            check_int(name, getattr(self, name), 1)
        for name in ("batches_per_epoch", "patience", "top_k"):
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), 1)
        check_int("pretrain_epochs", self.pretrain_epochs, 0)
        check_choice("monitor", self.monitor, (None, "loss", "macro_f1"))
        check_choice("rank_by", self.rank_by, ("effect", "attention"))
        if not isinstance(self.train_subset, float):
            check_int("train_subset", self.train_subset, 1)
        elif not 0 < self.train_subset <= 1:
            raise ValueError(
                f"'train_subset' must be a share in (0, 1] or a number of nodes (got "
                f"{self.train_subset})"
            )

    def model_options(self, *others: str) -> dict[str, Any]:
        """Returns the fields that a subclass adds, less `others`."""
        shared = {field.name for field in fields(Recipe)}.union(others)
        return {name: value for name, value in vars(self).items() if name not in shared}

    def feed(
        self, data: HeteroData, paths: Sequence[MetaPath], device: torch.device
    ) -> Feed:
        read = self.feature_types(node_types_of(paths))
        return Feed(data, self.sampler(data, paths), device, read)

    def describe(self) -> dict[str, str]:
        """Returns the settings that bear on the result, alike in every process."""
        return {
            f"setting '{name}'": re.sub(r" at 0x\w+", "", repr(value))
            for name, value in vars(self).items()
            if name not in ("index", "max_bytes")
        }

    def hop_limit(self, max_hops: int | None) -> int:
        """Returns the length of the longest path that may be chosen."""
        return 4 if max_hops is None else max_hops

    def for_other_graph(self) -> Self:
        return self

    @property
    def contents(self) -> Contents:
        """What the sampler reads of the graph beside its edges."""
        return Contents()

    def feature_types(self, node_types: Sequence[str]) -> Sequence[str]:
        """Picks those whose features the model reads. The root's type comes first."""
        return node_types

    @abstractmethod
    def candidates(
        self, data: HeteroData, target: str, max_hops: int | None
    ) -> list[MetaPath]:
        """Lists the paths for gradient descent when none are given."""

    @abstractmethod
    def sampler(self, data: HeteroData, paths: Sequence[MetaPath]) -> Sampler: ...

    @abstractmethod
    def model(
        self, data: HeteroData, paths: Sequence[MetaPath], num_classes: int
    ) -> Network: ...
