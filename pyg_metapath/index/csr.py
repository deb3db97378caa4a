"""The index of one relation."""

from dataclasses import dataclass, field
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.multiprocessing import get_sharing_strategy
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
    _strategy: str | None = field(default=None, init=False)  # By which it is shared.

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

    def share_memory_(self) -> None:
        """Moves the arrays to where spawned workers can use them without a copy."""
        for name, array in self.arrays.items():
            if array.flags.writeable:  # Otherwise it is mapped from a file.
                setattr(self, name, self._as_tensor(array).share_memory_().numpy())
        self._strategy = get_sharing_strategy()

    def _as_tensor(self, array: NDArray[Any]) -> Tensor:
        """Sharing a tensor frees the memory that it owned, which a plan may point into.
        So a tensor is handed out again only if it is shared already, in torch's
        present way."""
        tensor = array.base
        is_current = self._strategy == get_sharing_strategy()
        if is_current and isinstance(tensor, Tensor) and tensor.is_shared():
            return tensor
        return torch.from_numpy(array)

    def __getstate__(self) -> dict[str, Any]:
        if is_spawning():  # The shared memory must outlive this call.
            self.share_memory_()
        tensors = {name: self._as_tensor(array) for name, array in self.arrays.items()}
        return vars(self) | tensors | {"_strategy": get_sharing_strategy()}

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


def is_spawning() -> bool:
    """Tells whether what is being pickled is an argument of a new process."""
    return get_spawning_popen() is not None
