"""Reads sizes, features and edges from a `HeteroData`, however they are stored.

Nothing here changes the graph. Indexing a `HeteroData` by an unknown type would
create that type, so every name is checked first.
"""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.data import HeteroData
from torch_geometric.typing import SparseTensor

from pyg_metapath.checks import as_ids, check_int

EdgeType = tuple[str, str, str]

MAX_NODES = 2**31 - 1
_REVERSE_PREFIX = "rev_"


class Edges(NamedTuple):
    """Entry `i` is edge `i` of the caller's relation. May view its memory."""

    source: NDArray[Any]
    target: NDArray[Any]

    def reversed(self) -> "Edges":
        return Edges(self.target, self.source)


def check_graph(data: Any) -> None:
    if not isinstance(data, HeteroData):
        raise TypeError(
            f"'data' must be a HeteroData (got {type(data).__name__}); a "
            f"homogeneous Data converts with 'to_heterogeneous()'"
        )


def check_node_type(data: HeteroData, node_type: str) -> None:
    check_graph(data)
    if node_type not in node_types(data):
        raise ValueError(
            f"Unknown node type {node_type!r}; the graph has {node_types(data)}"
        )


def node_types(data: HeteroData) -> list[str]:
    """Lists all node types, including those that only an edge type mentions."""
    ends = [end for src, _, dst in data.edge_types for end in (src, dst)]
    return list(dict.fromkeys(data.node_types + ends))


def edge_types(data: HeteroData) -> list[EdgeType]:
    """Lists the stored edge types, less the empty stores that a lookup leaves."""
    return [edge_type for edge_type, store in data.edge_items() if len(store) > 0]


def count_nodes(data: HeteroData, node_type: str) -> int:
    check_node_type(data, node_type)
    with warnings.catch_warnings(action="ignore"):  # We raise instead.
        count = data[node_type].num_nodes if node_type in data.node_types else None
    if count is None:
        raise ValueError(
            f"The number of '{node_type}' nodes is unknown; set "
            f"data['{node_type}'].num_nodes or give them features 'x'"
        )
    return check_int(f"data['{node_type}'].num_nodes", count, 0, MAX_NODES)


def read_features(data: HeteroData, types: Iterable[str]) -> dict[str, Tensor]:
    """Returns `x` for those of `types` that have any features."""
    x_dict = {}
    for node_type in types:
        count = count_nodes(data, node_type)
        if (x := data[node_type].get("x")) is None:
            continue
        x = torch.as_tensor(x)
        if x.dim() not in (1, 2) or len(x) != count:
            raise ValueError(
                f"data['{node_type}'].x must have shape [{count}, num_features] (got "
                f"{list(x.shape)})"
            )
        if x.shape[1:] != (0,):
            x_dict[node_type] = x
    return x_dict


def reverse_hop(edge_type: EdgeType) -> EdgeType:
    """Names the hop that walks `edge_type` backwards."""
    src, relation, dst = edge_type
    return dst, _REVERSE_PREFIX + relation, src


def stored_type(data: HeteroData, hop: EdgeType) -> EdgeType:
    """Finds the stored edge type that `hop` is, or else that it reverses."""
    stored = edge_types(data)
    if hop in stored:
        return hop
    for edge_type in stored:
        if reverse_hop(edge_type) == hop:
            return edge_type
    raise ValueError(
        f"Unknown relation {hop}; the graph has {stored}, and "
        f"(b, '{_REVERSE_PREFIX}r', a) walks (a, 'r', b) backwards"
    )


def read_edges(data: HeteroData, hop: EdgeType) -> Edges:
    """Returns the edges of a stored edge type or a reverse hop."""
    edge_type = stored_type(data, hop)
    store = data[edge_type]
    shape = count_nodes(data, edge_type[0]), count_nodes(data, edge_type[2])
    if "edge_index" in store:
        edges = _from_edge_index(f"'edge_index' of {edge_type}", store["edge_index"])
    elif "adj_t" in store:
        name = f"'adj_t' of {edge_type}"
        edges = _from_matrix(name, store["adj_t"], shape[::-1]).reversed()
    elif "adj" in store:
        edges = _from_matrix(f"'adj' of {edge_type}", store["adj"], shape)
    else:
        raise ValueError(f"{edge_type} has no 'edge_index', 'adj_t' or 'adj'")
    return edges if edge_type == hop else edges.reversed()


def _from_edge_index(name: str, edge_index: Any) -> Edges:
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


def _from_matrix(name: str, matrix: Any, shape: tuple[int, ...]) -> Edges:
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
        return _from_edge_index(name, matrix._indices())  # Keeps parallel edges.
    if layout == torch.sparse_csr:
        return _decompress(name, matrix.crow_indices(), matrix.col_indices(), shape[0])
    if layout == torch.sparse_csc:
        ptr, row = matrix.ccol_indices(), matrix.row_indices()
        return _decompress(name, ptr, row, shape[1]).reversed()
    storage = matrix.storage
    if storage.has_row():
        return Edges(as_ids(name, storage.row()), as_ids(name, storage.col()))
    return _decompress(name, storage.rowptr(), storage.col(), shape[0])


def _decompress(name: str, rowptr: Tensor, col: Tensor, num_rows: int) -> Edges:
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
