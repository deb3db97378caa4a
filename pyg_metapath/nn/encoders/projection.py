"""Applies a first layer to as few nodes as it cheaply can."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from pyg_metapath.nn.compact import compact
from pyg_metapath.nn.encoders.slots import Slots, Stacked
from pyg_metapath.ops.activated_sum import Gather
from pyg_metapath.ops.sparse_product import product, transposed_product
from pyg_metapath.rows import CsrRows

# With fewer multiplications than this for each slot, a CPU projects all nodes sooner
# than it picks some. Tuned with benchmarks/layers.py.
_CHEAP_ON_CPU = 2**22
# A GPU does so if that takes at most this share of the multiplications that projecting
# each instance would.
_CHEAP_ON_GPU = 1 / 2
_MAX_VALUES = 2**27
_CACHED_ROWS = 2048


def is_cheap_for_all(
    xs: Sequence[Tensor], weights: Sequence[Tensor], slots: Slots, stacked: Stacked
) -> bool:
    work = size = for_instances = 0
    for x, weight, own in zip(xs, weights, slots.by_type.values(), strict=True):
        num_slots, width, channels = weight.shape
        size += x.size(0) * num_slots * channels
        work += x.size(0) * num_slots * channels * width
        num_ids = sum(stacked.found[path].num_instances for path, _ in own)
        for_instances += num_ids * channels * width
    if xs[0].is_cpu:
        return size <= _MAX_VALUES and work <= _CHEAP_ON_CPU * len(slots.path)
    return size <= _MAX_VALUES and work <= _CHEAP_ON_GPU * for_instances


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
        return torch.cat([*map(product, map(_select, self.xs, self.nodes), weights)])

    def with_lean_table(
        self, weights: Sequence[Tensor], use: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Returns `use(table)`, but computes the table again for the backward pass
        rather than keep it. For the CPU."""
        is_cast = torch.is_autocast_enabled("cpu")
        dtype = torch.get_autocast_dtype("cpu") if is_cast else None

        def compute() -> Tensor:
            return _LeanTable.apply(self.nodes, dtype, *self.xs, *weights)

        table = compute()
        address = id(table)
        with saved_tensors_hooks(
            lambda x: None if id(x) == address else x.detach(),
            lambda x: compute().detach() if x is None else x,
        ):
            return use(table)


class _LeanTable(torch.autograd.Function):
    """`PathProjection.table`, which keeps no features, and has few in flight."""

    @staticmethod
    def forward(
        ctx: Any, nodes: Sequence[Tensor], dtype: torch.dtype | None, *inputs: Any
    ) -> Tensor:
        xs, weights = inputs[: len(nodes)], inputs[len(nodes) :]
        ctx.nodes, ctx.xs, ctx.dtype = nodes, xs, dtype
        ctx.save_for_backward(*weights, *(x for x in xs if isinstance(x, Tensor)))
        table = weights[0].new_empty(sum(map(len, nodes)), weights[0].size(1))
        with torch.autocast("cpu", dtype, enabled=dtype is not None):
            for i, node, rows in _pieces(nodes, table):
                rows.copy_(product(_select(xs[i], node), weights[i]))
        return table

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        xs, weights = ctx.xs, ctx.saved_tensors[: len(ctx.xs)]
        needs_grad = zip(xs, ctx.needs_input_grad[2:], strict=False)
        for_xs = [torch.zeros_like(x) if needs else None for x, needs in needs_grad]
        for_weights = [torch.zeros_like(weight) for weight in weights]
        with torch.autocast("cpu", ctx.dtype, enabled=ctx.dtype is not None):
            for i, node, rows in _pieces(ctx.nodes, grad):
                x = _select(xs[i], node)
                for_weights[i] += transposed_product(x, len(weights[i]), rows)
                if (own := for_xs[i]) is not None:
                    own.index_add_(0, node, (rows @ weights[i].T).to(own.dtype))
        return None, None, *for_xs, *for_weights


def _pieces(
    nodes: Sequence[Tensor], table: Tensor
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Yields a position, some of its nodes, and their rows of the table."""
    for i, rows in enumerate(table.split([*map(len, nodes)])):
        for piece in zip(
            nodes[i].split(_CACHED_ROWS), rows.split(_CACHED_ROWS), strict=True
        ):
            yield i, *piece


def _select(x: Tensor | CsrRows, nodes: Tensor) -> Tensor | CsrRows:
    return x.index_select(0, nodes) if isinstance(x, Tensor) else x.select(nodes)


def _choose(column: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """Returns some nodes, and the place of each of `column` among them. To find the
    distinct ones, we would have to wait for a GPU."""
    if column.is_cpu:
        return compact(column, num_nodes)
    count = torch.arange(min(len(column), num_nodes), device=column.device)
    return (column, count) if len(column) < num_nodes else (count, column)
