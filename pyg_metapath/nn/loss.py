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
    weight = None if weight is None else weight.to(logits)
    if y.shape == logits.shape:
        each = F.binary_cross_entropy_with_logits(
            logits, y.to(logits.dtype), pos_weight=weight, reduction="none"
        )
    else:
        y = y.long().squeeze(1) if y.dim() == 2 else y.long()
        each = F.cross_entropy(logits, y.clamp(min=0), weight, reduction="none")
    known = y >= 0
    return (each * known).sum() / known.sum().clamp(min=1)
