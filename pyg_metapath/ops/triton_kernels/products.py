"""Gathers, multiplies, activates and sums, for all paths in one launch.

A program serves a tile of one path's instances, and a block of the channels. It finds
its operands in a plan: a `_Path` for each path, and then a `_Slot` for each position.
Each product is three in TF32, which together are about as exact as one in float32.
"""

import math
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_metapath.ops.activated_product import Operands
from pyg_metapath.ops.triton_kernels.common import activate, launch, slope
from pyg_metapath.transfer import send

# Both fit the 99 KiB of shared memory that the smallest supported GPUs give a block.
_FORWARD = {"STEP": 128, "BLOCK": 128, "DEPTH": 32, "num_warps": 8, "num_stages": 2}
_BACKWARD = {"STEP": 128, "BLOCK": 64, "DEPTH": 32, "num_warps": 8, "num_stages": 2}


class _Path(NamedTuple):
    first_tile: int
    first_instance: int
    num_instances: int
    stride: int
    first_slot: int
    end_slot: int


class _Slot(NamedTuple):
    """All but `width` are addresses; `grad_x` is 0 if it is not wanted."""

    width: int
    x: int
    weight: int
    grad_x: int
    grad_weight: int
    nodes: int = 0

    def with_next_matrix(self, channels: int) -> "_Slot":
        size = 4 * self.width * channels
        return self._replace(
            weight=self.weight + size, grad_weight=self.grad_weight + size
        )


# The places of the fields above. Both records have as many.
_FIELDS = tl.constexpr(len(_Path._fields))
_FIRST_TILE, _FIRST_INSTANCE, _SIZE, _STRIDE, _FIRST_SLOT, _END_SLOT = map(
    tl.constexpr, range(6)
)
_WIDTH, _X, _WEIGHT, _GRAD_X, _GRAD_WEIGHT, _NODES = map(tl.constexpr, range(6))


@triton.jit
def _activated_product(
    plan: tl.tensor,
    bias: tl.tensor,
    owners: tl.tensor,
    out: tl.tensor,
    grad: tl.tensor,
    num_paths: tl.tensor,
    channels: tl.tensor,
    IS_SIGMOID: tl.constexpr,
    BACKWARD: tl.constexpr,
    TO_NODES: tl.constexpr,
    PATHS: tl.constexpr,
    ALIGN: tl.constexpr,
    STEP: tl.constexpr,
    BLOCK: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """With `BACKWARD`, `out` is the gradient of `bias`."""
    num_blocks = tl.cdiv(channels, BLOCK)
    tile = tl.program_id(0) // num_blocks
    c = tl.program_id(0) % num_blocks * BLOCK + tl.arange(0, BLOCK)
    paths = tl.arange(0, PATHS)
    first_tiles = tl.load(plan + paths * _FIELDS, paths < num_paths, other=2**31 - 1)
    path = tl.sum((first_tiles <= tile).to(tl.int32), axis=0) - 1
    own = plan + path * _FIELDS
    n = (tile - tl.load(own + _FIRST_TILE)) * STEP + tl.arange(0, STEP)
    exists, stride = n < tl.load(own + _SIZE), tl.load(own + _STRIDE)
    used = exists[:, None] & (c < channels)[None, :]

    total = tl.zeros([STEP, BLOCK], tl.float32)
    for i in range(tl.load(own + _FIRST_SLOT), tl.load(own + _END_SLOT)):
        slot = plan + i * _FIELDS
        width, rows = _rows(slot, n * stride, exists, ALIGN)
        x, weight = _floats(slot + _X, ALIGN), _floats(slot + _WEIGHT, ALIGN)
        for first in range(0, width, DEPTH):
            k = first + tl.arange(0, DEPTH)
            in_x, of_x = _tile(rows, exists, k, width)
            in_weight, of_weight = _tile(k * channels, k < width, c, channels)
            part = tl.load(x + in_x, of_x, other=0.0)
            factor = tl.load(weight + in_weight, of_weight, other=0.0)
            total = tl.dot(part, factor, total, input_precision="tf32x3")
    total += tl.load(bias + path * channels + c, c < channels, other=0.0)[None, :]
    y = activate(total, IS_SIGMOID)

    owner = tl.load(owners + tl.load(own + _FIRST_INSTANCE) + n, exists, other=0)
    in_sums = owner[:, None] * channels + c[None, :]
    if not BACKWARD:
        tl.atomic_add(out + in_sums, y, used, sem="relaxed")
    else:
        y = tl.where(used, slope(y, IS_SIGMOID) * tl.load(grad + in_sums, used), 0.0)
        tl.atomic_add(
            out + path * channels + c, tl.sum(y, axis=0), c < channels, sem="relaxed"
        )
        for i in range(tl.load(own + _FIRST_SLOT), tl.load(own + _END_SLOT)):
            slot = plan + i * _FIELDS
            width, rows = _rows(slot, n * stride, exists, ALIGN)
            x, weight = _floats(slot + _X, ALIGN), _floats(slot + _WEIGHT, ALIGN)
            grad_x = _floats(slot + _GRAD_X, ALIGN)
            grad_weight = _floats(slot + _GRAD_WEIGHT, ALIGN)
            for first in range(0, width, DEPTH):
                k = first + tl.arange(0, DEPTH)
                in_x, of_x = _tile(rows, exists, k, width)
                in_weight, of_weight = _tile(k * channels, k < width, c, channels)
                part = tl.load(x + in_x, of_x, other=0.0)
                change = tl.dot(tl.trans(part), y, input_precision="tf32x3")
                tl.atomic_add(grad_weight + in_weight, change, of_weight, sem="relaxed")
                if TO_NODES:  # noqa: SIM102, as only this is known when compiling
                    if tl.load(slot + _GRAD_X) != 0:
                        factor = tl.load(weight + in_weight, of_weight, other=0.0)
                        back = tl.dot(y, tl.trans(factor), input_precision="tf32x3")
                        tl.atomic_add(grad_x + in_x, back, of_x, sem="relaxed")


@triton.jit
def _rows(
    slot: tl.tensor, places: tl.tensor, exists: tl.tensor, ALIGN: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Returns the width of a slot's features, and where those of its nodes begin."""
    width = tl.multiple_of(tl.load(slot + _WIDTH).to(tl.int32), ALIGN)
    nodes = tl.load(slot + _NODES).to(tl.pointer_type(tl.int64))
    return width, tl.load(nodes + places, exists, other=0) * width


@triton.jit
def _floats(address: tl.tensor, ALIGN: tl.constexpr) -> tl.tensor:
    return tl.multiple_of(tl.load(address).to(tl.pointer_type(tl.float32)), 4 * ALIGN)


@triton.jit
def _tile(
    rows: tl.tensor, exists: tl.tensor, columns: tl.tensor, width: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    places = rows[:, None] + columns[None, :]
    return places, exists[:, None] & (columns < width)[None, :]


def activated_product(own: Operands, out: Tensor) -> None:
    _run(own, _FORWARD, out, None, [0] * len(own.xs), [0] * len(own.xs))


def activated_product_backward(
    own: Operands, grad: Tensor, xs: list[Tensor], weights: list[Tensor], bias: Tensor
) -> None:
    """Adds to the gradients `xs`, `weights` and `bias`."""
    _run(own, _BACKWARD, bias, grad.contiguous(), _addresses(xs), _addresses(weights))


def _run(
    own: Operands,
    sizes: dict[str, int],
    out: Tensor,
    grad: Tensor | None,
    grad_xs: list[int],
    grad_weights: list[int],
) -> None:
    xs, weights, packed = (
        [x.contiguous() for x in group] for group in (own.xs, own.weights, own.packed)
    )
    (num_paths, channels), widths = own.bias.shape, [x.size(1) for x in xs]
    floats = _addresses(xs), _addresses(weights)
    firsts = [*map(_Slot, widths, *floats, grad_xs, grad_weights)]
    plan, num_tiles = _plan(packed, own.types, firsts, channels, sizes["STEP"])
    launch(
        _activated_product,
        (num_tiles * triton.cdiv(channels, sizes["BLOCK"]),),
        [send(torch.from_numpy(np.array(plan)), out.device), own.bias, own.owners],
        *(out, grad, num_paths, channels),
        IS_SIGMOID=own.is_sigmoid,
        BACKWARD=grad is not None,
        TO_NODES=any(grad_xs),
        PATHS=triton.next_power_of_2(num_paths),
        ALIGN=math.gcd(4, channels, *widths, *(at // 4 for at in chain(*floats))),
        **sizes,
    )


def _plan(
    packed: list[Tensor],
    types: Sequence[int],
    firsts: list[_Slot],
    channels: int,
    step: int,
) -> tuple[list[_Path | _Slot], int]:
    """Returns the plan and the number of tiles, given the first slot of each type."""
    paths: list[_Path] = []
    slots: list[_Slot] = []
    kinds, coming, tile, instance = iter(types), [*firsts], 0, 0
    for nodes in packed:
        (size, stride), first_slot = nodes.shape, len(packed) + len(slots)
        for column, kind in enumerate(islice(kinds, stride)):
            if kind >= 0:
                slots.append(coming[kind]._replace(nodes=nodes.data_ptr() + 8 * column))
                coming[kind] = coming[kind].with_next_matrix(channels)
        paths.append(
            _Path(tile, instance, size, stride, first_slot, len(packed) + len(slots))
        )
        tile, instance = tile + math.ceil(size / step), instance + size
    return [*paths, *slots], tile


def _addresses(tensors: list[Tensor]) -> list[int]:
    return [x.data_ptr() if x.numel() else 0 for x in tensors]
