"""HAHE's attention. A program serves one root."""

from collections.abc import Iterable, Sequence
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from pyg_metapath.ops.triton_kernels.common import launch, rows_per_tile


@triton.jit
def _attention(
    node: tl.tensor,
    root: tl.tensor,
    ptr: tl.tensor,
    source: tl.tensor,
    kept: tl.tensor,
    out: tl.tensor,
    weight: tl.tensor,
    cosine: tl.tensor,
    totals: tl.tensor,
    channels: tl.tensor,
    epsilon: tl.tensor,
    STEP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Cosines lie in [-1, 1], so the softmax needs no shift, and takes one pass. It
    leaves `weight` to be divided by `totals`."""
    i, c = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    own = tl.load(root + i * channels + c, c < channels, other=0.0)
    own_inverse = _inverse_length(tl.sum(own * own, axis=0), epsilon)
    sums, total = tl.zeros([STEP, BLOCK], tl.float32), tl.zeros([STEP], tl.float32)
    first, end = tl.load(ptr + i), tl.load(ptr + i + 1)
    while first < end:
        e = first + tl.arange(0, STEP)
        at, used = _neighbors(source, e, end, c, channels)
        rows = tl.load(node + at, used, other=0.0)
        inverse = _inverse_length(tl.sum(rows * rows, axis=1), epsilon)
        cos = tl.sum(rows * own[None, :], axis=1) * own_inverse * inverse
        share = tl.where(tl.load(kept + e, e < end, other=0) != 0, tl.exp(cos), 0.0)
        tl.store(cosine + e, cos, e < end)
        tl.store(weight + e, share, e < end)
        sums += share[:, None] * rows
        total += share
        first += STEP
    whole = tl.sum(total, axis=0)
    tl.store(totals + i, whole)
    tl.store(out + i * channels + c, tl.sum(sums, axis=0) / whole, c < channels)


@triton.jit
def _attention_backward(
    node: tl.tensor,
    root: tl.tensor,
    ptr: tl.tensor,
    source: tl.tensor,
    kept: tl.tensor,
    out: tl.tensor,
    weight: tl.tensor,
    cosine: tl.tensor,
    grad: tl.tensor,
    grad_node: tl.tensor,
    grad_root: tl.tensor,
    channels: tl.tensor,
    epsilon: tl.tensor,
    STEP: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    i, c = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    own = tl.load(root + i * channels + c, c < channels, other=0.0)
    own_grad = tl.load(grad + i * channels + c, c < channels, other=0.0)
    own_out = tl.load(out + i * channels + c, c < channels, other=0.0)
    own_inverse = _inverse_length(tl.sum(own * own, axis=0), epsilon)
    mean_gain = tl.sum(own_grad * own_out, axis=0)
    sums, stretches = tl.zeros([STEP, BLOCK], tl.float32), tl.zeros([STEP], tl.float32)
    first, end = tl.load(ptr + i), tl.load(ptr + i + 1)
    while first < end:
        e = first + tl.arange(0, STEP)
        at, used = _neighbors(source, e, end, c, channels)
        rows = tl.load(node + at, used, other=0.0)
        inverse = _inverse_length(tl.sum(rows * rows, axis=1), epsilon)
        alpha = tl.load(weight + e, e < end, other=0.0)
        grad_cosine = alpha * (tl.sum(rows * own_grad[None, :], axis=1) - mean_gain)
        grad_dot = grad_cosine * own_inverse * inverse
        stretch = grad_cosine * tl.load(cosine + e, e < end, other=0.0)
        change = alpha[:, None] * own_grad[None, :] + grad_dot[:, None] * own[None, :]
        change -= (stretch * inverse * inverse)[:, None] * rows
        tl.atomic_add(grad_node + at, change, used, sem="relaxed")
        sums += grad_dot[:, None] * rows
        stretches += stretch
        first += STEP
    factor = tl.sum(stretches, axis=0) * own_inverse * own_inverse
    tl.store(
        grad_root + i * channels + c, tl.sum(sums, axis=0) - factor * own, c < channels
    )


@triton.jit
def _neighbors(
    source: tl.tensor, e: tl.tensor, end: tl.tensor, c: tl.tensor, channels: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    row = tl.load(source + e, e < end, other=0)
    return row[:, None] * channels + c[None, :], (e < end)[:, None] & (c < channels)[
        None, :
    ]


@triton.jit
def _inverse_length(squared: tl.tensor, epsilon: tl.tensor) -> tl.tensor:
    return tl.where(squared > 0, 1 / tl.sqrt(squared + epsilon), 0.0)


def attention(inputs: Sequence[Tensor], epsilon: float) -> list[Tensor]:
    _, root, ptr, source, _ = inputs
    out, weight, cosine = (root.new_empty(x.shape) for x in (root, source, source))
    totals = root.new_empty(len(root))
    _for_each_root(_attention, inputs, epsilon, out, weight, cosine, totals)
    weight /= totals.repeat_interleave(ptr.diff(), output_size=len(source))
    return [out, weight, cosine]


def attention_backward(
    inputs: Sequence[Tensor], epsilon: float, outputs: Iterable[Tensor], grad: Tensor
) -> list[Tensor]:
    grads = [grad.new_zeros(x.shape) for x in inputs[:2]]
    _for_each_root(
        _attention_backward, inputs, epsilon, *outputs, grad.contiguous(), *grads
    )
    return grads


def _for_each_root(
    kernel: Any, inputs: Sequence[Tensor], epsilon: float, *others: Tensor
) -> None:
    num_roots, channels = inputs[1].shape
    block = triton.next_power_of_2(channels)
    tile = {"STEP": rows_per_tile(block), "BLOCK": block}
    launch(kernel, (num_roots,), inputs, *others, channels, epsilon, **tile)
