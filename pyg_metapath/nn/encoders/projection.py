"""Applies a first layer to as few nodes as it cheaply can."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_metapath.nn.compact import compact
from pyg_metapath.nn.encoders.slots import Slots, Stacked
from pyg_metapath.ops.activated_sum import Gather
from pyg_metapath.ops.sparse_product import product
from pyg_metapath.rows import CsrRows

# With fewer multiplications than this for each slot, projecting all nodes is quicker
# than picking some. The CPU's is tuned with benchmarks/layers.py. A GPU does its share
# in the time of a few launches.
_CHEAP_ON_CPU, _CHEAP_ON_GPU = 2**22, 2**30
_MAX_VALUES = 2**27


def is_cheap_for_all(xs: Sequence[Tensor], weights: Sequence[Tensor]) -> bool:
    num_slots = sum(map(len, weights))
    work = sum(len(x) * w.numel() for x, w in zip(xs, weights, strict=True))
    size = sum(len(x) * len(w) * w.size(2) for x, w in zip(xs, weights, strict=True))
    limit = _CHEAP_ON_CPU if xs[0].is_cpu else _CHEAP_ON_GPU
    return work <= limit * num_slots and size <= _MAX_VALUES


def project_all(
    xs: Sequence[Tensor], weights: Sequence[Tensor], slots: Slots, stacked: Stacked
) -> tuple[Tensor, Gather]:
    """Projects every node for every slot of its type, in one product for each type."""
    tables, rows, size = [], [], 0
    for x, weight, own, paths in zip(
        xs, weights, slots.by_type.values(), slots.paths_by_type(), strict=True
    ):
        nodes = torch.cat(stacked.nodes(own))
        slot = torch.repeat_interleave(
            stacked.ptr[:, -1][paths], output_size=len(nodes)
        )
        # A NaN in a node that no instance holds must not reach the gradients.
        is_used = nodes.new_zeros(len(x), 1, dtype=torch.bool).index_fill_(
            0, nodes, True
        )
        rows.append(nodes.add_(slot, alpha=len(x)).add_(size))
        tables.append((x.to_dense().where(is_used, 0) @ weight).flatten(0, 1))
        size += len(tables[-1])
    return torch.cat(tables), Gather(
        torch.cat(rows), slots.starts(stacked), stacked.ptr
    )


class PathProjection(NamedTuple):
    """For each position of one path: its features, and the nodes to project."""

    xs: Sequence[Tensor | CsrRows]
    nodes: Sequence[Tensor]
    gather: Gather

    @classmethod
    def of(
        cls, xs: Sequence[Tensor | CsrRows], packed: Tensor, ptr: Tensor
    ) -> "PathProjection":
        nodes, rows, size = [], [], 0
        for x, column in zip(xs, packed.unbind(1)[-len(xs) :], strict=True):
            node, row = _choose(
                column, len(x) if isinstance(x, Tensor) else len(x.ptr) - 1
            )
            nodes.append(node)
            rows.append(row + size)
            size += len(node)
        start = torch.arange(len(xs), device=ptr.device) * len(packed)
        return cls(xs, nodes, Gather(torch.cat(rows), start[None], ptr[None]))

    def table(self, weights: Sequence[Tensor]) -> Tensor:
        chosen = (
            x.index_select(0, node) if isinstance(x, Tensor) else x.select(node)
            for x, node in zip(self.xs, self.nodes, strict=True)
        )
        return torch.cat([*map(product, chosen, weights)])


def _choose(column: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """Returns some nodes, and the place of each of `column` among them. To find the
    distinct ones, we would have to wait for a GPU."""
    if column.is_cpu:
        return compact(column, num_nodes)
    count = torch.arange(min(len(column), num_nodes), device=column.device)
    return (column, count) if len(column) < num_nodes else (count, column)
