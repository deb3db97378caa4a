"""The instances of one metapath, in padded and in packed form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

DEFAULT_MAX_BYTES = 4 * 2**30


def _derived[T](compute: Callable[["Instances"], T]) -> T:
    """Works like `cached_property`, which `torch.compile` cannot trace."""
    name = compute.__name__

    @wraps(compute)
    def get(self: "Instances") -> T:
        if torch.compiler.is_compiling():
            return compute(self)
        if name not in self._cache:
            self._cache[name] = compute(self)
        return self._cache[name]

    return property(get)  # type: ignore[return-value]


def mark_variable(tensors: Iterable[Tensor]) -> None:
    """Tells `torch.compile` that their lengths will change, before it finds out."""
    if torch.compiler.is_compiling():
        return
    for tensor in tensors:
        torch._dynamo.maybe_mark_dynamic(tensor, 0)


@dataclass(eq=False, repr=False)
class Instances:
    r"""The instances of one metapath, for each root of a batch.

    They come in two forms with the same rows in the same order: :attr:`index` is
    padded and :attr:`packed` is not. One form is stored. The other is built on
    first use, on the same device and without waiting for that device.

    Attributes:
        roots: The roots, of shape :obj:`[num_roots]`.
        ptr: The instances of root :obj:`i` are :obj:`packed[ptr[i]:ptr[i + 1]]`.
        num_slots: K, the number of rows that each root has in :attr:`index`.
        num_instances: The number of rows in :attr:`packed`.
        node_types: The type of each column. From an :class:`EndNodeSampler` there
            are two columns, as if the path were one hop.
        num_nodes: For each column, how many nodes its ids range over.
        n_id: If node ids are local to a batch, then for each column the graph's id
            of each local node. Otherwise :obj:`None`.
        fixed_size: Whether K was fixed by :obj:`pad_to`.
        restricted: Whether times or excluded links hid part of the graph.
    """

    _nodes: Tensor
    _edges: Tensor | None
    roots: Tensor
    ptr: Tensor
    num_slots: int
    num_instances: int
    node_types: tuple[str, ...]
    num_nodes: tuple[int, ...]
    n_id: tuple[Tensor, ...] | None = None
    fixed_size: bool = False
    restricted: bool = False
    _max_bytes: int = DEFAULT_MAX_BYTES

    def __post_init__(self) -> None:
        self._cache: dict[str, Any] = {}
        if self.fixed_size:
            mark_variable([self._nodes, self.roots, self.ptr, *(self.n_id or ())])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # Tensors from a worker have lost their marks.

    @property
    def index(self) -> Tensor:
        r"""Node ids, of shape :obj:`[num_roots, K, hops + 1]`. Column 0 is the
        root. A root's instances come first, and rows of :obj:`-1` follow."""
        return self._nodes if self._nodes.ndim == 3 else self._padded_nodes

    @_derived
    def _padded_nodes(self) -> Tensor:
        return self._pad(self._nodes)

    @_derived
    def packed(self) -> Tensor:
        r"""Node ids without padding, of shape :obj:`[num_instances, hops + 1]`."""
        return self._pack(self._nodes)

    @_derived
    def edge_id(self) -> Tensor | None:
        r"""The edges crossed, of shape :obj:`[num_roots, K, hops]` and padded like
        :attr:`index`, or :obj:`None` unless sampled with :obj:`edge_ids=True`."""
        return None if self._edges is None else self._pad(self._edges)

    @_derived
    def packed_edge_id(self) -> Tensor | None:
        r""":attr:`edge_id` without padding, of shape :obj:`[num_instances, hops]`."""
        return None if self._edges is None else self._pack(self._edges)

    @_derived
    def count(self) -> Tensor:
        r"""The number of instances of each root, of shape :obj:`[num_roots]`."""
        return self.ptr.diff()

    @_derived
    def mask(self) -> Tensor:
        r"""Which rows of :attr:`index` are instances; shape :obj:`[num_roots, K]`."""
        self._check_padded_size(bytes_per_slot=1)
        slots = torch.arange(self.num_slots, device=self.ptr.device)
        return slots < self.count.unsqueeze(1)

    @_derived
    def batch(self) -> Tensor:
        r"""For each row of :attr:`packed`, the position of its root in the batch."""
        return torch.repeat_interleave(self.count, output_size=self.num_instances)

    @property
    def num_roots(self) -> int:
        return self.roots.size(0)

    @property
    def num_hops(self) -> int:
        return self._nodes.size(-1) - 1

    def column_size(self, column: int) -> int:
        r"""Returns :obj:`num_nodes[column]`, in a way that :func:`torch.compile` does
        not take for a constant."""
        return (
            self.num_nodes[column] if self.n_id is None else self.n_id[column].size(0)
        )

    def graph_ids(self, nodes: Tensor, column: int = 0) -> Tensor:
        r"""Returns the graph's ids for a vector of nodes of a column's type."""
        return nodes if self.n_id is None else self.n_id[column].index_select(0, nodes)

    def tolist(self) -> list[list[int]]:
        r"""Returns the rows of :attr:`packed`."""
        return self.packed.tolist()

    def tensors(self) -> list[Tensor]:
        r"""Returns the stored tensors."""
        edges = [] if self._edges is None else [self._edges]
        return [self._nodes, *edges, self.roots, self.ptr, *(self.n_id or ())]

    def apply(self, func: Callable[[Tensor], Tensor]) -> "Instances":
        r"""Returns a copy with :obj:`func` applied to each stored tensor."""
        return replace(
            self,
            _nodes=func(self._nodes),
            _edges=None if self._edges is None else func(self._edges),
            roots=func(self.roots),
            ptr=func(self.ptr),
            n_id=None if self.n_id is None else tuple(map(func, self.n_id)),
        )

    def renumber(
        self, numbers: Mapping[str, Tensor], n_id: Mapping[str, Tensor]
    ) -> "Instances":
        r"""Returns a copy in which node :obj:`i` of a type is :obj:`numbers[type][i]`
        among the local nodes :obj:`n_id[type]`."""
        columns = [
            F.pad(numbers[node_type], (0, 1), value=-1)[nodes]  # Padding stays -1.
            for node_type, nodes in zip(
                self.node_types, self._nodes.unbind(-1), strict=True
            )
        ]
        return replace(
            self,
            _nodes=torch.stack(columns, dim=-1),
            roots=numbers[self.node_types[0]][self.roots],
            num_nodes=tuple(len(n_id[t]) for t in self.node_types),
            n_id=tuple(n_id[t] for t in self.node_types),
        )

    def to(self, device: Any, non_blocking: bool = False) -> "Instances":
        r"""Returns a copy on :obj:`device`."""
        return self.apply(lambda x: x.to(device=device, non_blocking=non_blocking))

    def __repr__(self) -> str:
        shape = [self.num_roots, self.num_slots, self.num_hops + 1]
        return f"Instances(index={shape}, num_instances={self.num_instances})"

    def _slots(self) -> Tensor:
        """For each packed row, its row in the flattened padded form."""
        device = self.ptr.device
        first_slot = torch.arange(self.num_roots, device=device) * self.num_slots
        shift = (first_slot - self.ptr[:-1]).index_select(0, self.batch)
        return shift.add_(torch.arange(self.num_instances, device=device))

    def _pack(self, rows: Tensor) -> Tensor:
        if rows.dim() == 2:
            return rows
        return rows.flatten(0, 1).index_select(0, self._slots())

    def _pad(self, rows: Tensor) -> Tensor:
        if rows.dim() == 3:
            return rows
        self._check_padded_size(bytes_per_slot=rows.size(1) * rows.element_size())
        padded = rows.new_full((self.num_roots, self.num_slots, rows.size(1)), -1)
        padded.flatten(0, 1).index_copy_(0, self._slots(), rows)
        return padded

    def _check_padded_size(self, bytes_per_slot: int) -> None:
        needed = self.num_roots * self.num_slots * bytes_per_slot
        if needed > self._max_bytes:
            raise MemoryError(
                f"Padding {self} needs {needed:,} bytes, more than 'max_bytes' "
                f"({self._max_bytes:,}); use 'packed', or set 'max_instances'"
            )
