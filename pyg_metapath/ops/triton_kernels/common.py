"""What several kernels share."""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_TILE = 2048  # Values that a program holds at once.


@triton.jit
def activate(x: tl.tensor, IS_SIGMOID: tl.constexpr) -> tl.tensor:
    return tl.sigmoid(x) if IS_SIGMOID else tl.where(x < 0, 0.0, x)


@triton.jit
def slope(y: tl.tensor, IS_SIGMOID: tl.constexpr) -> tl.tensor:
    """The derivative of `activate` where it gave `y`."""
    return y * (1 - y) if IS_SIGMOID else tl.where(y > 0, 1.0, 0.0)


def rows_per_tile(block: int) -> int:
    return max(1, min(32, _TILE // block))


def launch(
    kernel: Any,
    grid: tuple[int, ...],
    inputs: Sequence[Tensor],
    *others: Any,
    **constants: Any,
) -> None:
    with torch.cuda.device_of(inputs[0]):  # Triton launches on the current device.
        kernel[grid](*(x.contiguous() for x in inputs), *others, **constants)
