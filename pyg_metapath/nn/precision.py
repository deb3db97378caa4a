"""Keeps sums accurate under autocast."""

import torch
from torch import Tensor


def widen(x: Tensor) -> Tensor:
    """Returns `x` in at least single precision. In bfloat16, 256 + 1 is 256."""
    return x if x.dtype in (torch.float32, torch.float64) else x.float()
