"""The classification loss of both models."""

import torch.nn.functional as F
from torch import Tensor


def classification_loss(
    logits: Tensor, y: Tensor, weight: Tensor | None = None
) -> Tensor:
    r"""Returns the mean cross-entropy, which is zero for an empty batch.

    Args:
        logits: Of shape :obj:`[num_roots, num_classes]`.
        y: Class ids, or if multi-label a 0/1 matrix of the same shape.
        weight: For each class, the weight of its members.
    """
    weight = None if weight is None else weight.to(logits)
    if y.dim() == 1:
        each = F.cross_entropy(logits, y.long(), weight, reduction="none")
    else:
        each = F.binary_cross_entropy_with_logits(
            logits, y.to(logits.dtype), pos_weight=weight, reduction="none"
        )
    return each.sum() / max(each.numel(), 1)
