"""GraphMSE's SUM-MLP for one metapath (Eqs. 4-6), without the concatenation."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, Parameter

from pyg_metapath.nn.compact import can_compact, compact
from pyg_metapath.nn.dropout import dropout
from pyg_metapath.nn.module_list import ListOf
from pyg_metapath.rows import CsrRows


class InstanceEncoder(Module):
    r"""An MLP over concatenated node features, cut where the sum can go.

    Its first layer is a sum of one projection for each position, and its last layer
    commutes with the sum over instances. Only what lies between is computed for
    each instance, and a linear encoder has nothing there.

    Args:
        in_channels: The width of the features at each encoded position.
        hidden_channels: The width of each hidden layer.
        out_channels: The width of the output.
        act: The activation after each hidden layer.
        dropout: Applied to the sum that enters the last layer.
        count_exponent: The sum is multiplied by this power of the instance count.
        count_weight: Whether to add a learned vector times log(1 + count).
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        hidden_channels: Sequence[int],
        out_channels: int,
        act: Callable[[Tensor], Tensor],
        dropout: float,
        count_exponent: float,
        count_weight: bool,
    ) -> None:
        super().__init__()
        self.in_channels = list(in_channels)
        self.is_linear = not hidden_channels
        self.act = act
        self.dropout = dropout
        widths = [sum(in_channels), *hidden_channels, out_channels]
        layers = [Linear(*pair) for pair in pairwise(widths)]
        self.hidden = ListOf[Linear](layers[:-1])
        self.last = layers[-1]
        self.count_exponent = count_exponent
        self.count_weight = (
            Parameter(torch.zeros(out_channels)) if count_weight else None
        )

    def reset_parameters(self) -> None:
        for layer in [*self.hidden, self.last]:
            layer.reset_parameters()
        if self.count_weight is not None:
            torch.nn.init.zeros_(self.count_weight)

    @torch.no_grad()
    def scale_output(self, factor: Tensor) -> None:
        for parameter in (self.last.weight, self.last.bias, self.count_weight):
            if parameter is not None:
                parameter.mul_(factor)

    def encode_each(
        self, xs: Sequence[Tensor | CsrRows], nodes: Sequence[Tensor]
    ) -> Tensor:
        r"""Returns one row for each instance; :meth:`finish` takes their sum.

        Args:
            xs: The node features at each position.
            nodes: For each position, its node on each instance.
        """
        first = self.last if self.is_linear else self.hidden[0]
        weights = first.weight.split(self.in_channels, dim=1)
        out = _project(
            xs[0], nodes[0], weights[0], None if self.is_linear else first.bias
        )
        for x, node, weight in zip(xs[1:], nodes[1:], weights[1:], strict=True):
            out += _project(x, node, weight, None)
        if self.is_linear:
            return out
        for layer in self.hidden[1:]:
            out = layer(self.act(out))
        return self.act(out)

    def encode_sums(
        self, xs: Sequence[Tensor], nodes: Sequence[Tensor], ptr: Tensor
    ) -> Tensor:
        r"""Sums :meth:`encode_each` within :obj:`ptr`, for a linear encoder, by
        summing the features first and multiplying once for each root."""
        sums = [
            F.embedding_bag(node, x, ptr, mode="sum", include_last_offset=True)
            for x, node in zip(xs, nodes, strict=True)
        ]
        return self._multiply_last(torch.cat(sums, dim=1))

    def encode_padded(self, xs: Sequence[Tensor], index: Tensor) -> Tensor:
        r"""Returns the same sums from :attr:`Instances.index`, with no shape that
        depends on its contents, as :func:`torch.compile` needs."""
        xs = [F.pad(x, (0, 0, 1, 0)) for x in xs]  # So that -1 reads zeros.
        nodes = (index + 1).unbind(2)[-len(xs) :]
        if self.is_linear:
            sums = [x[node].sum(dim=1) for x, node in zip(xs, nodes, strict=True)]
            return self._multiply_last(torch.cat(sums, dim=1))
        each = self.encode_each(xs, [node.flatten() for node in nodes])
        return (each.unflatten(0, index.shape[:2]) * (index[:, :, :1] >= 0)).sum(dim=1)

    def finish(self, total: Tensor, count: Tensor) -> Tensor:
        r"""Completes Eq. 6 from each root's sum over its :obj:`count` instances."""
        out = total if self.is_linear else self._multiply_last(total.to(self.last.bias))
        count = count.unsqueeze(1).to(self.last.bias.dtype)
        out = out.to(count.dtype) + count * self.last.bias
        if self.count_exponent != 0:
            out = out * count.clamp(min=1).pow(self.count_exponent)
        if self.count_weight is not None:
            out = out + count.log1p() * self.count_weight
        return out

    def _multiply_last(self, total: Tensor) -> Tensor:
        return F.linear(dropout(total, self.dropout, self.training), self.last.weight)


def _project(
    x: Tensor | CsrRows, node: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """Returns `linear(x[node])`, projecting as few rows as it cheaply can."""
    if isinstance(x, CsrRows):
        distinct, node = compact(node, len(x.ptr) - 1)
        out = x.select(distinct) @ weight.T
        return (out if bias is None else out + bias).index_select(0, node)
    if can_compact(x):
        distinct, node = compact(node, len(x))
        x = x.index_select(0, distinct)
    elif not torch.compiler.is_compiling() and len(node) < len(x):
        return F.linear(x.index_select(0, node), weight, bias)
    return F.linear(x, weight, bias).index_select(0, node)
