"""GraphMSE's hidden layer on a GPU: gather, multiply, activate and sum."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pyg_metapath.ops.backend import kernels


class Operands(NamedTuple):
    """What the first layers of several paths read.

    Attributes:
        xs: The features of each node type.
        weights: The matrices of each type, `[num_matrices, width, channels]`.
        bias: Of shape `[num_paths, channels]`.
        packed: The :attr:`Instances.packed` of each path.
        owners: `path * num_roots + root`, for the instances of each path in turn.
        types: For the columns of each path in turn, the node type, or -1 to pass over
            a column. Each takes the next matrix of its type.
        is_sigmoid: Whether the activation is a sigmoid, or else a ReLU.
    """

    xs: list[Tensor]
    weights: list[Tensor]
    bias: Tensor
    packed: list[Tensor]
    owners: Tensor
    types: Sequence[int]
    is_sigmoid: bool

    def check(self) -> None:
        """The kernel takes bare addresses, so nothing later would notice."""
        floats, ids = [*self.xs, *self.weights, self.bias], [*self.packed, self.owners]
        if len(devices := {str(x.device) for x in (*floats, *ids)}) > 1:
            raise ValueError(
                f"The layer, the features and the instances must be on one device "
                f"(got {' and '.join(sorted(devices))})"
            )
        for group, dtype in (floats, torch.float32), (ids, torch.int64):
            if wrong := [x.dtype for x in group if x.dtype != dtype]:
                raise TypeError(f"Expected a tensor of {dtype} (got {wrong[0]})")


_OPERANDS = (
    "Tensor[] xs, Tensor[] weights, Tensor bias, Tensor[] packed, Tensor owners, "
    "int[] types, bool is_sigmoid"
)


@torch.library.custom_op(
    "pyg_metapath::activated_product",
    mutates_args=(),
    schema=f"(SymInt num_roots, {_OPERANDS}) -> Tensor",
)
def activated_product(num_roots: int, *operands: Any) -> Tensor:
    """Multiplies the features at each position of an instance by their matrix, adds the
    products to the path's bias, activates, and sums to `[num_paths, num_roots,
    channels]`. The plain definition is `HiddenEncoders.encode_each`."""
    own, out = Operands(*operands), _zeros(num_roots, *operands)
    own.check()
    kernels(out).activated_product(own, out)
    return out


@torch.library.custom_op(
    "pyg_metapath::activated_product_backward",
    mutates_args=(),
    schema=f"(Tensor grad, bool[] wanted, {_OPERANDS}) -> Tensor[]",
)
def _gradients(grad: Tensor, wanted: Sequence[bool], *operands: Any) -> list[Tensor]:
    own, grads = Operands(*operands), _zero_gradients(grad, wanted, *operands)
    kernels(grad).activated_product_backward(own, grad, *_unflatten(grads))
    return grads


def _zeros(num_roots: int, *operands: Any) -> Tensor:
    bias = Operands(*operands).bias
    return bias.new_zeros(bias.size(0), num_roots, bias.size(1))


def _zero_gradients(
    grad: Tensor, wanted: Sequence[bool], *operands: Any
) -> list[Tensor]:
    """Those of features that are not `wanted` are empty."""
    xs, weights, bias, *_ = Operands(*operands)
    shapes = [x.shape if needs else [0] for x, needs in zip(xs, wanted, strict=True)]
    return [grad.new_zeros(s) for s in (*shapes, *(w.shape for w in (*weights, bias)))]


def _unflatten(floats: list[Tensor]) -> tuple[list[Tensor], list[Tensor], Tensor]:
    num_types = len(floats) // 2
    return floats[:num_types], floats[num_types:-1], floats[-1]


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    _, xs, weights, bias, packed, owners, *ctx.others = inputs
    ctx.num_paths = len(packed)
    ctx.save_for_backward(*xs, *weights, bias, owners, *packed)


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    saved, wanted = [*ctx.saved_tensors], ctx.needs_input_grad[1]
    *floats, owners = saved[: -ctx.num_paths]
    operands = *_unflatten(floats), saved[-ctx.num_paths :], owners, *ctx.others
    xs, weights, bias = _unflatten(_gradients(grad, wanted, *operands))
    for_xs = [x if needs else None for x, needs in zip(xs, wanted, strict=True)]
    return None, for_xs, weights, bias, [None] * ctx.num_paths, None, None, None


activated_product.register_fake(_zeros)
_gradients.register_fake(_zero_gradients)
activated_product.register_autograd(_backward, setup_context=_save)
