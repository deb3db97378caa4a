"""Dropout that is cheap on wide inputs."""

import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 2**16


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """Works like `F.dropout`, which on the CPU draws one number for each element and
    takes longer than the product that follows. Here one draw serves four."""
    if not training or p == 0 or not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, p, training)
    words = x.new_empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    levels = words.view(torch.int16)[: x.numel()].view(x.shape)
    dropped = min(round(p * _LEVELS), _LEVELS - 1)
    kept = (levels >= dropped - _LEVELS // 2).view(torch.uint8).to(x.dtype)
    return x * kept.mul_(_LEVELS / (_LEVELS - dropped))
