"""The classification loss of both models."""

import torch.nn.functional as F
from torch import Tensor


def classification_loss(
    logits: Tensor, y: Tensor, weight: Tensor | None = None
) -> Tensor:
    r"""Returns the mean cross-entropy over the labels given, or zero if none is.

    Args:
        logits: Of shape :obj:`[num_roots, num_classes]`.
        y: Class ids, or if multi-label a 0/1 matrix of the same shape. Negative
            entries are left out.
        weight: For each class, the weight of its members.
    """
    if y.shape != logits.shape:
        y = y.squeeze(1) if y.dim() == 2 else y
    known = y >= 0
    return (each_loss(logits, y, weight) * known).sum() / known.sum().clamp(min=1)


def each_loss(logits: Tensor, y: Tensor, weight: Tensor | None) -> Tensor:
    """Returns the cross-entropy of each entry of `y`."""
    weight = None if weight is None else weight.to(logits)
    if y.shape == logits.shape:
        return F.binary_cross_entropy_with_logits(
            logits, y.to(logits.dtype), pos_weight=weight, reduction="none"
        )
    return F.cross_entropy(logits, y.long().clamp(min=0), weight, reduction="none")
