"""Renumbers the rows that a batch uses."""

import torch
from torch import Tensor


def compact(ids: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Works like `ids.unique(return_inverse=True)` for ids below `size`, but sorts
    only if they are few. On a GPU either way would wait for the device."""
    if 32 * len(ids) < size:
        return ids.unique(return_inverse=True)
    used = ids.new_zeros(size, dtype=torch.bool).index_fill_(0, ids.long(), True)
    return used.nonzero().view(-1), used.cumsum(0).sub_(1).index_select(0, ids)


def can_compact(x: Tensor) -> bool:
    """Tells whether shapes may depend on the contents of tensors at no cost."""
    return x.is_cpu and not torch.compiler.is_compiling()
