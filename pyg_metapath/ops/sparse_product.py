"""Multiplies features by weights, and on the CPU skips their zeros if that pays."""

from typing import Any

import torch
from torch import Tensor

from pyg_metapath import _C
from pyg_metapath.ops.backend import can_fuse
from pyg_metapath.rows import CsrRows, compress
from pyg_metapath.threads import usable_threads

# With fewer entries than this share, as in a bag of words, skipping the zeros beats a
# dense product. Tuned with benchmarks/layers.py.
_MAX_DENSITY, _MIN_WIDTH = 1 / 5, 100
_PROBED_ROWS = 32


def sparse_if_faster(x: Tensor) -> Tensor | CsrRows:
    """Returns the entries of constant CPU features that are mostly zero, and any other
    features dense."""
    if not x.is_cpu or not can_fuse(x) or x.requires_grad or x.size(1) < _MIN_WIDTH:
        return x.to_dense()
    if x.layout != torch.strided:
        return compress(x)
    values = x.numpy()
    # A probe spares dense features a whole pass.
    probed = values[:: len(x) // _PROBED_ROWS + 1]
    if (probed != 0).sum() > 1.5 * _MAX_DENSITY * probed.size:
        return x
    parts = _C.compress(values, int(_MAX_DENSITY * x.numel()), usable_threads(None))
    return x if parts is None else CsrRows(*map(torch.from_numpy, parts))


def product(x: Tensor | CsrRows, weight: Tensor) -> Tensor:
    """Returns `x @ weight`."""
    return x @ weight if isinstance(x, Tensor) else _Product.apply(x, weight.float())


def transposed_product(x: Tensor | CsrRows, width: int, y: Tensor) -> Tensor:
    """Returns `x.T @ y`, where `x` has `width` columns."""
    return x.T @ y if isinstance(x, Tensor) else _TransposedProduct.apply(x, width, y)


def sum_bags(
    x: CsrRows, width: int, nodes: Tensor, ptr: Tensor, block_size: int
) -> CsrRows:
    """Sums the rows `nodes` within `ptr`. Each `block_size` sums get `width` columns of
    their own, so that one product gives each block its own weights."""
    row_ptr, col, value = (part.numpy() for part in x)
    sums = _C.sum_bags(
        row_ptr, col, value, width, nodes.numpy(), ptr.numpy(), max(block_size, 1)
    )
    return CsrRows(*map(torch.from_numpy, sums))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: CsrRows, weight: Tensor) -> Tensor:
        ctx.x, ctx.num_cols = x, len(weight)
        return x @ weight.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, _TransposedProduct.apply(ctx.x, ctx.num_cols, grad)


class _TransposedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: CsrRows, num_cols: int, y: Tensor) -> Tensor:
        ctx.x = x
        ptr, col, value, dense = (part.numpy(force=True) for part in (*x, y))
        out = _C.transposed_product(
            ptr, col, value, num_cols, dense, usable_threads(None)
        )
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        return None, None, _Product.apply(ctx.x, grad)
