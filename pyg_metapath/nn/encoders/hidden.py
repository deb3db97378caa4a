"""Encoders with hidden layers: project the nodes, add along the instance, activate,
and sum."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import ReLU, Sigmoid

from pyg_metapath.nn.encoders.base import Encoders, of_path
from pyg_metapath.nn.encoders.projection import is_cheap_for_all, project_all
from pyg_metapath.nn.encoders.slots import Stacked
from pyg_metapath.nn.precision import widen
from pyg_metapath.ops.activated_product import Operands, activated_product
from pyg_metapath.ops.activated_sum import Gather, activated_sum
from pyg_metapath.ops.backend import can_fuse

# A larger table of projections is computed again for the backward pass. That takes
# about as long as faulting in its pages would, and only one path's exists at a time.
_MAX_KEPT = 2**20


class HiddenEncoders(Encoders):
    @property
    def can_fuse(self) -> bool:  # type: ignore[override]
        is_known = len(self.later) == 1 and type(self.act) in (ReLU, Sigmoid)
        return is_known and can_fuse(self.biases[0])

    def encode_each(self, xs: Sequence[Tensor], stacked: Stacked) -> list[Tensor]:
        projected = super().encode_each(xs, stacked)
        return [self._activate(each, path) for path, each in enumerate(projected)]

    def encode_sums(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        first = [*self.first]
        if is_cheap_for_all(xs, first, self.slots, stacked):
            table, gather = project_all(xs, first, self.slots, stacked)
            return self._sum(table, gather, self.biases[0])
        if xs[0].is_cpu or any(_is_dear_to_copy(x, stacked) for x in xs):
            return self._sum_by_path(xs, stacked)
        return self._sum_by_instance(xs, stacked)

    def encode_padded(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        parts = [
            (x @ weights[i])[node]
            for x, weights, nodes in self._padded(xs, stacked)
            for i, node in enumerate(nodes)
        ]
        sums = []
        for path, own in enumerate(self.slots.by_path(parts)):
            each = self._activate(sum(own[1:], own[0]), path)
            sums.append((each * (stacked.found[path].index[:, :, :1] >= 0)).sum(dim=1))
        return torch.stack(sums)

    def finish(self, total: Tensor, count: Tensor, path: int | None = None) -> Tensor:
        last = of_path(self.later[-1], path)
        return super().finish(self._drop(total.to(last.dtype)) @ last, count, path)

    def _sum_by_instance(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        """Projects a node each time it occurs. To find the distinct ones, we would have
        to wait for the GPU."""
        packed = [own.packed for own in stacked.found]
        # Autograd cannot save what an earlier pass cached in inference mode.
        packed = [x.clone() if x.is_inference() else x for x in packed]
        operands = Operands(
            [x.to_dense().float() for x in xs],
            [*self.first],
            self.biases[0],
            packed,
            stacked.owners,
            self.slots.type_numbers([nodes.size(1) for nodes in packed]),
            type(self.act) is Sigmoid,
        )
        return activated_product(stacked.count.size(1), *operands)

    def _sum_by_path(self, xs: Sequence[Tensor], stacked: Stacked) -> Tensor:
        """Projects the nodes of each position; on the CPU, the distinct ones."""
        sums = []
        for (own, weights), bias in zip(
            self._each_path(xs, stacked), self.biases[0].split(1), strict=True
        ):
            add_up = partial(self._sum, gather=own.gather, bias=bias)
            size = sum(map(len, own.nodes)) * bias.numel()
            if size <= _MAX_KEPT or not bias.is_cpu:
                sums.append(add_up(own.table(weights)))
            else:
                sums.append(own.with_lean_table(weights, add_up))
        return torch.cat(sums)

    def _sum(self, table: Tensor, gather: Gather, bias: Tensor) -> Tensor:
        return activated_sum(widen(table), bias, *gather, type(self.act) is Sigmoid)

    def _activate(self, projected: Tensor, path: int) -> Tensor:
        each = self.act(projected + self.biases[0][path])
        for i in range(len(self.later) - 1):
            each = self.act(each @ self.later[i][path] + self.biases[i + 1][path])
        return each


def _is_dear_to_copy(x: Tensor, stacked: Stacked) -> bool:
    """`activated_product` needs rows of float32, and `x` may be a whole graph's."""
    is_ready = (
        x.dtype == torch.float32 and x.layout == torch.strided and x.is_contiguous()
    )
    return not is_ready and x.size(0) > sum(stacked.sizes)
