"""The index of one relation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.graph import EdgeType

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

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}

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

    def share_memory_(self) -> None:
        """Moves the arrays to where spawned workers can use them without a copy."""
        for name, array in self.arrays.items():
            if array.flags.writeable:  # Otherwise it is mapped from a file.
                setattr(self, name, _as_tensor(array).share_memory_().numpy())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {k: _as_tensor(v) for k, v in self.arrays.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value.numpy() if isinstance(value, Tensor) else value)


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


def _as_tensor(array: NDArray[Any]) -> Tensor:
    """Sharing a tensor frees the memory that it owned, which a plan may point into.
    So a tensor is handed out again only if it is shared already."""
    if isinstance(array.base, Tensor) and array.base.is_shared():
        return array.base
    return torch.from_numpy(array)
