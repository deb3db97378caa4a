"""Gathers, adds, activates and sums. A program serves one root of one path."""

from collections.abc import Iterable, Sequence

import triton
import triton.language as tl
from torch import Tensor

from pyg_metapath.ops.triton_kernels.common import (
    activate,
    launch,
    rows_per_tile,
    slope,
)

_MAX_BLOCK = 128


@triton.jit
def _activated_sum(
    table: tl.tensor,
    bias: tl.tensor,
    rows: tl.tensor,
    start: tl.tensor,
    ptr: tl.tensor,
    out: tl.tensor,
    grad: tl.tensor,
    grad_table: tl.tensor,
    num_roots: tl.tensor,
    channels: tl.tensor,
    width: tl.tensor,
    IS_SIGMOID: tl.constexpr,
    BACKWARD: tl.constexpr,
    STEP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """With `BACKWARD`, `out` gets what each root adds to the gradient of its bias."""
    group = tl.program_id(0).to(tl.int64)
    path = group // num_roots
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    in_row = c < channels
    own_bias = tl.load(bias + path * channels + c, in_row, other=0.0)
    if BACKWARD:
        own_grad = tl.load(grad + group * channels + c, in_row, other=0.0)
    total = tl.zeros([STEP, BLOCK], tl.float32)
    first, end = tl.load(ptr + group + path), tl.load(ptr + group + path + 1)
    while first < end:
        n = first + tl.arange(0, STEP)
        x = tl.zeros([STEP, BLOCK], tl.float32) + own_bias[None, :]
        for i in range(width):
            at, used = _places(rows, start + path * width + i, n, end, c, channels)
            x += tl.load(table + at, used, other=0.0)
        y = activate(x, IS_SIGMOID)
        if BACKWARD:
            y = slope(y, IS_SIGMOID) * own_grad[None, :]
            for i in range(width):
                at, used = _places(rows, start + path * width + i, n, end, c, channels)
                tl.atomic_add(grad_table + at, y, used, sem="relaxed")
        total += tl.where((n < end)[:, None], y, 0.0)
        first += STEP
    tl.store(out + group * channels + c, tl.sum(total, axis=0), in_row)


@triton.jit
def _places(
    rows: tl.tensor,
    start: tl.tensor,
    n: tl.tensor,
    end: tl.tensor,
    c: tl.tensor,
    channels: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    first = tl.load(start)
    exists = n < tl.where(first >= 0, end, 0)
    row = tl.load(rows + first + n, exists, other=0)
    return row[:, None] * channels + c[None, :], exists[:, None] & (c < channels)[
        None, :
    ]


def activated_sum(inputs: Iterable[Tensor], is_sigmoid: bool) -> Tensor:
    return _run_activated_sum([*inputs], is_sigmoid, None, None)


def activated_sum_backward(
    inputs: Sequence[Tensor], is_sigmoid: bool, grad: Tensor
) -> list[Tensor]:
    grad_table = grad.new_zeros(inputs[0].shape)
    by_root = _run_activated_sum(inputs, is_sigmoid, grad.contiguous(), grad_table)
    return [grad_table, by_root.sum(dim=1)]


def _run_activated_sum(
    inputs: Sequence[Tensor],
    is_sigmoid: bool,
    grad: Tensor | None,
    grad_table: Tensor | None,
) -> Tensor:
    table, _, _, start, ptr = inputs
    (num_paths, width), num_roots, channels = (
        start.shape,
        ptr.size(1) - 1,
        table.size(1),
    )
    out = table.new_empty(num_paths, num_roots, channels)
    block = min(triton.next_power_of_2(channels), _MAX_BLOCK)
    launch(
        _activated_sum,
        (num_paths * num_roots, triton.cdiv(channels, block)),
        inputs,
        *(out, grad, grad_table, num_roots, channels, width),
        IS_SIGMOID=is_sigmoid,
        BACKWARD=grad is not None,
        STEP=rows_per_tile(block),
        BLOCK=block,
    )
    return out
