"""The index of one relation."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.shared import Part, share

_DTYPES = {
    "rowptr": "i8",
    "col": "i4",
    "edge_id": "i8",
    "time": "i8",
    "weight": "f8",
    "weight_sum": "f8",
}


@dataclass(eq=False)
class Csr:
    """Outgoing edges. A row is ordered by time, if any, then by neighbour, and then
    by edge id. csrc/csr.h describes the arrays.

    They are our own, so later changes to the graph cannot reach them.
    """

    rowptr: NDArray[np.int64]
    col: NDArray[np.int32]
    edge_id: NDArray[np.int64] | None
    max_degree: int
    time: NDArray[np.int64] | None = None
    weight: NDArray[np.float64] | None = None
    weight_sum: NDArray[np.float64] | None = None
    _parts: dict[str, Part] = field(default_factory=dict, init=False, repr=False)

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}

    def to_scipy(self, num_cols: int, values: NDArray[Any] | None = None) -> csr_array:
        """Shares `col`. The values default to ones."""
        values = np.ones(len(self.col), np.float32) if values is None else values
        # SciPy would widen `col` to the type of `rowptr`.
        rowptr = self.rowptr.astype(np.int32) if len(self.col) < 2**31 else self.rowptr
        return csr_array((values, self.col, rowptr), shape=(len(rowptr) - 1, num_cols))

    def is_sound(self, num_rows: int, num_cols: int) -> bool:
        """Tells whether the extension can read it without leaving its arrays."""
        ptr, size = self.rowptr, len(self.col)
        return bool(
            all(a.dtype == _DTYPES[name] for name, a in self.arrays.items())
            and all(a.shape == (size,) for a in self.arrays.values() if a is not ptr)
            and (self.weight is None) == (self.weight_sum is None)
            and ptr.shape == (num_rows + 1,)
            and (ptr[0], ptr[-1]) == (0, size)
            and (ptr[1:] >= ptr[:-1]).all()
            and np.diff(ptr).max(initial=0) == self.max_degree < _C.UNBOUNDED
            and (size == 0 or 0 <= self.col.min() <= self.col.max() < num_cols)
        )

    def _can_be_sent(self, name: str) -> bool:
        return name in self._parts and self._parts[name].can_be_sent

    def _use(self, name: str, part: Part) -> None:
        self._parts[name] = part
        setattr(self, name, part.array)

    def __getstate__(self) -> dict[str, Any]:
        """Sending a tensor frees the memory that it owned, which a plan may point into.
        So an array that is not shared yet goes as a new tensor, which owns none."""
        sent = {
            name: self._parts[name] if self._can_be_sent(name) else torch.from_numpy(x)
            for name, x in self.arrays.items()
        }
        return {k: v for k, v in vars(self).items() if k != "_parts"} | sent

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._parts = {}
        for name, value in state.items():
            if isinstance(value, Part):
                self._use(name, value)
            else:
                setattr(self, name, value.numpy() if torch.is_tensor(value) else value)


def move_to_shared_memory(csrs: Iterable[Csr]) -> None:
    """Leaves what is there already, or is mapped from a file and so read-only."""
    arrays = {
        (csr, name): array
        for csr in csrs
        for name, array in csr.arrays.items()
        if array.flags.writeable and not csr._can_be_sent(name)
    }
    for (csr, name), part in zip(arrays, share([*arrays.values()]), strict=True):
        csr._use(name, part)


def build_csr(
    data: HeteroData,
    hop: EdgeType,
    edge_ids: bool,
    num_threads: int,
    transposed: bool = False,
) -> Csr:
    edges = graph.read_edges(data, hop)
    src, _, dst = hop
    if transposed:
        edges, src, dst = edges.reversed(), dst, src
    shape = graph.count_nodes(data, src), graph.count_nodes(data, dst)
    try:
        csr = Csr(*_C.index_edges(*edges, *shape, edge_ids, num_threads))
    except IndexError as error:
        raise IndexError(
            f"In the edges of {graph.stored_type(data, hop)}, {error}; the graph has "
            f"{shape[0]} '{src}' and {shape[1]} '{dst}' nodes. Number the nodes of "
            f"each type from 0, or correct its 'num_nodes'"
        ) from None
    if csr.max_degree >= _C.UNBOUNDED:
        raise ValueError(f"A node has 2^31 - 1 or more {hop} edges, which is the limit")
    return csr
