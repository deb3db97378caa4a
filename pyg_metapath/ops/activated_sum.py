"""GraphMSE's hidden layer: gather, add, activate and sum."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from pyg_metapath.ops.backend import kernels


class Gather(NamedTuple):
    """Which rows of a table the instances of several paths add up.

    Attributes:
        rows: At position `i`, instance `n` of path `p` has `rows[start[p, i] + n]`.
        start: Of shape `[num_paths, width]`, and -1 past the end of a path.
        ptr: The :attr:`Instances.ptr` of each path, `[num_paths, num_roots + 1]`.
    """

    rows: Tensor
    start: Tensor
    ptr: Tensor


@torch.library.custom_op("pyg_metapath::activated_sum", mutates_args=())
def activated_sum(
    table: Tensor,
    bias: Tensor,
    rows: Tensor,
    start: Tensor,
    ptr: Tensor,
    is_sigmoid: bool,
) -> Tensor:
    """Adds each instance's rows of `table` to its path's `bias`, applies a sigmoid or
    a ReLU, and sums to `[num_paths, num_roots, channels]`. The plain definition is
    `HiddenEncoders.encode_each`."""
    return kernels(table).activated_sum((table, bias, rows, start, ptr), is_sigmoid)


@torch.library.custom_op("pyg_metapath::activated_sum_backward", mutates_args=())
def _gradients(inputs: list[Tensor], is_sigmoid: bool, grad: Tensor) -> list[Tensor]:
    return kernels(grad).activated_sum_backward(inputs, is_sigmoid, grad)


@activated_sum.register_fake
def _(
    table: Tensor, bias: Tensor, rows: Tensor, start: Tensor, ptr: Tensor, _: bool
) -> Tensor:
    return table.new_empty(ptr.size(0), ptr.size(1) - 1, table.size(1))


@_gradients.register_fake
def _(inputs: list[Tensor], *_: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in inputs[:2]]


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    *tensors, ctx.is_sigmoid = inputs
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients([*ctx.saved_tensors], ctx.is_sigmoid, grad), *[None] * 4


activated_sum.register_autograd(_backward, setup_context=_save)
