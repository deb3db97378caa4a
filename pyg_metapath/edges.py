"""Reads an edge list from each of the forms in which PyG stores one."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import SparseTensor

from pyg_metapath.arrays import as_ids


class Edges(NamedTuple):
    """Entry `i` is edge `i` of the caller's relation. May view its memory."""

    source: NDArray[Any]
    target: NDArray[Any]

    def reversed(self) -> "Edges":
        return Edges(self.target, self.source)

    def sorted(self) -> NDArray[np.int64]:
        """Returns one number for each edge, in order."""
        return np.sort(self.source.astype(np.int64) << 32 | self.target)


def from_edge_index(name: str, edge_index: Any) -> Edges:
    if isinstance(edge_index, EdgeIndex):
        edge_index = edge_index.as_tensor()  # Its declared order may be false.
    if isinstance(edge_index, Tensor) and edge_index.layout != torch.strided:
        raise TypeError(f"{name} is a sparse matrix; store it as 'adj' or 'adj_t'")
    ids = as_ids(name, edge_index)
    if ids.ndim != 2 or len(ids) != 2:
        raise ValueError(
            f"{name} must have shape [2, num_edges] (got {list(ids.shape)})"
        )
    return Edges(ids[0], ids[1])


def from_matrix(name: str, matrix: Any, shape: tuple[int, ...]) -> Edges:
    """Returns the row and column of each stored entry, in storage order."""
    layout = matrix.layout if isinstance(matrix, Tensor) else None
    layouts = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
    if not isinstance(matrix, SparseTensor) and layout not in layouts:
        raise TypeError(
            f"{name} must be a sparse COO, CSR or CSC tensor or a SparseTensor "
            f"(got {layout or type(matrix).__name__})"
        )
    if (found := (matrix.size(0), matrix.size(1))) != shape:
        raise ValueError(
            f"{name} must have shape {list(shape)} to match the node counts (got "
            f"{list(found)}); 'adj' is [source, target] and 'adj_t' its transpose"
        )
    if layout == torch.sparse_coo:
        return from_edge_index(name, matrix._indices())  # Keeps parallel edges.
    if layout == torch.sparse_csr:
        return decompress(name, matrix.crow_indices(), matrix.col_indices(), shape[0])
    if layout == torch.sparse_csc:
        ptr, row = matrix.ccol_indices(), matrix.row_indices()
        return decompress(name, ptr, row, shape[1]).reversed()
    storage = matrix.storage
    if storage.has_row():
        return Edges(as_ids(name, storage.row()), as_ids(name, storage.col()))
    return decompress(name, storage.rowptr(), storage.col(), shape[0])


def matrix_values(matrix: Any) -> Tensor | None:
    """Returns the number at each entry, in the order of `from_matrix`, if any."""
    values = None
    if isinstance(matrix, SparseTensor):
        values = matrix.storage.value()
    elif isinstance(matrix, Tensor) and matrix.layout != torch.strided:
        values = matrix._values() if matrix.is_sparse else matrix.values()
    return values if values is not None and values.dim() == 1 else None


def decompress(name: str, rowptr: Tensor, col: Tensor, num_rows: int) -> Edges:
    ptr, target = as_ids(name, rowptr), as_ids(name, col)
    if (
        ptr.shape != (num_rows + 1,)
        or (ptr[0], ptr[-1]) != (0, len(target))
        or (ptr[1:] < ptr[:-1]).any()
    ):
        raise ValueError(
            f"{name} is malformed: it needs {num_rows + 1} pointers that rise from "
            f"0 to {len(target)}, its number of entries"
        )
    return Edges(np.arange(num_rows, dtype=np.int32).repeat(np.diff(ptr)), target)
