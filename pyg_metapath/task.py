"""What is to be predicted: the labels, their loss and their scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.arrays import as_tensor
from pyg_metapath.nn.loss import classification_loss, each_loss

_MAX_CLASSES = 100_000
_FEW_CLASSES, _MAX_GAPS = 128, 10  # Beyond them, `y` holds codes and not class ids.


def read_labels(data: HeteroData, target: str) -> tuple[Tensor, Tensor]:
    """Returns class ids `[N]` or a 0/1 matrix `[N, C]`, and who has a label."""
    num_nodes, name = graph.count_nodes(data, target), f"data['{target}'].y"
    if (y := data[target].get("y")) is None:
        raise ValueError(f"{name} is missing; 'fit' needs labels for the target type")
    if (
        y.is_complex()
        if isinstance(y, Tensor)
        else np.asarray(y).dtype.kind not in "biuf"
    ):
        raise TypeError(f"{name} must hold real numbers; number the classes from 0")
    y = as_tensor(y).detach().to_dense().cpu()
    if y.dim() not in (1, 2) or len(y) != num_nodes or y.shape[1:] == (0,):
        raise ValueError(
            f"{name} must have shape [{num_nodes}], or [{num_nodes}, num_labels] if "
            f"multi-label (got {list(y.shape)})"
        )
    if y.is_floating_point():
        y = y.nan_to_num(nan=-1.0, posinf=0.5, neginf=0.5)
        if (y != y.round()).any():
            raise ValueError(f"{name} must hold whole numbers; 'fit' only classifies")
        y = y.double().clamp(-1, 2**62)  # Beyond int64, it would turn negative.
    y = y.long()
    if y.shape[1:] == (1,):
        y = y.squeeze(1)
    if y.dim() == 2 and (y > 1).any():
        raise ValueError(f"{name} is a matrix, so it must hold 0 and 1 (got {y.max()})")
    return y, y >= 0 if y.dim() == 1 else (y >= 0).all(dim=1)


def decide(proba: Tensor, multi_label: bool) -> Tensor:
    return (proba > 0.5).long() if multi_label else proba.argmax(dim=1)


@dataclass(frozen=True)
class Task:
    """Single-label or multi-label classification.

    Attributes:
        weight: The weight of each class in the loss, if any.
        prior: If multi-label, the constant logits with the least loss. A model that
            started at zero would guess at random, which Macro-F1 can prefer to the
            caution of early training.
    """

    multi_label: bool
    num_classes: int
    weight: Tensor | None = None
    prior: Tensor | None = None

    @classmethod
    def of(cls, train_y: Tensor, val_y: Tensor, balance: bool) -> Self:
        """With `balance`, a node weighs one over the root of its class's size."""
        if train_y.dim() == 2:
            if (train_y == train_y[0]).all():
                raise ValueError(
                    "All training nodes have the same labels; some must differ"
                )
            count = train_y.sum(dim=0)
            odds = count.clamp(min=1) / (len(train_y) - count).clamp(min=1)
            prior = odds.log() / (2 if balance else 1)
            return cls(True, len(odds), odds.rsqrt() if balance else None, prior)
        classes = torch.cat([train_y, val_y]).unique()
        largest = int(classes[-1])
        if largest >= max(_FEW_CLASSES, _MAX_GAPS * len(classes)):
            raise ValueError(
                f"'y' holds class {largest:,}, but only {len(classes):,} classes; "
                f"number the classes from 0, without gaps"
            )
        if largest >= _MAX_CLASSES:
            raise ValueError(
                f"'y' holds class {largest:,}; number the classes from 0, up to "
                f"{_MAX_CLASSES:,} of them"
            )
        if len(train_y.unique()) < 2:
            raise ValueError(
                f"All training nodes are of class {int(train_y[0])}; at least two "
                f"classes are needed"
            )
        weight = train_y.bincount(minlength=largest + 1).clamp(min=1).rsqrt()
        weight = weight / weight[train_y].mean()
        return cls(False, largest + 1, weight if balance else None)

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return classification_loss(logits, y, self.weight)

    def node_losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """Returns `[num_models, num_nodes]` for logits with a first dimension of
        models. Several labels of one node add up."""
        shape = logits.shape[:2]
        y = y.expand(len(logits), *y.shape).flatten(0, 1)
        losses = each_loss(logits.flatten(0, 1), y, self.weight)
        return (losses.sum(dim=1) if self.multi_label else losses).view(shape)

    def indicators(self, y: Tensor) -> Tensor:
        """Returns the labels as a 0/1 matrix of floats."""
        return (y if self.multi_label else F.one_hot(y, self.num_classes)).float()

    def scores(self, logits: Tensor, y: Tensor) -> dict[str, float]:
        return {f"{mean}_f1": self.f1(logits, y, mean) for mean in ("macro", "micro")}

    def validate(self, logits: Tensor, y: Tensor) -> dict[str, float]:
        return {
            "val_loss": float(self.loss(logits, y)),
            "val_macro_f1": self.f1(logits, y, "macro"),
        }

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.multi_label else logits.softmax(dim=1)

    def f1(self, logits: Tensor, y: Tensor, average: str) -> float:
        """Gives scikit-learn's `f1_score`, whose checks take longer than an epoch."""
        said = decide(self.probabilities(logits), self.multi_label)
        if self.multi_label:
            hits, cases = (said * y).sum(dim=0), (said + y).sum(dim=0)
        else:
            classes, both = torch.stack([said, y]).unique(return_inverse=True)
            hits = both[0, said == y].bincount(minlength=len(classes))
            cases = both.flatten().bincount()
        if average == "micro":
            hits, cases = hits.sum(), cases.sum()
        return float((2 * hits.double() / cases.clamp(min=1)).mean())
