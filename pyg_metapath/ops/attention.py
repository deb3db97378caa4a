"""HAHE's attention over neighbours. `Neighborhood.weights` is its plain definition."""

from typing import Any

import torch
from torch import Tensor

from pyg_metapath.ops.backend import kernels

EPSILON = 1e-16  # Added to squared lengths, to bound the gradients.


@torch.library.custom_op("pyg_metapath::attention", mutates_args=())
def attention(
    node: Tensor, root: Tensor, ptr: Tensor, source: Tensor, kept: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each root's output, and without a gradient each edge's weight and cosine.
    csrc/attention.h describes the arguments."""
    out, weight, cosine = kernels(node).attention(
        (node, root, ptr, source, kept), EPSILON
    )
    return out, weight, cosine


@torch.library.custom_op("pyg_metapath::attention_backward", mutates_args=())
def _gradients(
    inputs: list[Tensor], outputs: list[Tensor], grad: Tensor
) -> list[Tensor]:
    return kernels(grad).attention_backward(inputs, EPSILON, outputs, grad)


@attention.register_fake
def _(
    node: Tensor, root: Tensor, ptr: Tensor, source: Tensor, kept: Tensor
) -> tuple[Tensor, ...]:
    return tuple(root.new_empty(x.shape) for x in (root, source, source))


@_gradients.register_fake
def _(inputs: list[Tensor], *_: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in inputs[:2]]


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(*output[1:])


def _backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    saved = [*ctx.saved_tensors]
    return *_gradients(saved[:-3], saved[-3:], grad), *[None] * 3


attention.register_autograd(_backward, setup_context=_save)
