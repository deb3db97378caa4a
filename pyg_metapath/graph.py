"""Reads sizes, features and edges from a `HeteroData`, however they are stored.

Nothing here changes the graph. Indexing a `HeteroData` by an unknown type would
create that type, so every name is checked first.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.arrays import as_tensor, as_times
from pyg_metapath.checks import check_int
from pyg_metapath.edges import Edges, from_edge_index, from_matrix, matrix_values

EdgeType = tuple[str, str, str]

MAX_NODES = 2**31 - 1
_REVERSE_PREFIX = "rev_"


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
    return list(dict.fromkeys(data.node_types + end_types(data.edge_types)))


def end_types(hops: Iterable[EdgeType]) -> list[str]:
    """Lists the node types that the hops join, once each."""
    return list(dict.fromkeys(end for hop in hops for end in hop[::2]))


def edge_types(data: HeteroData) -> list[EdgeType]:
    """Lists the stored edge types, less the empty stores that a lookup leaves."""
    return [edge_type for edge_type, store in data.edge_items() if len(store) > 0]


def infer_count(data: HeteroData, node_type: str) -> int | None:
    """Returns the number of nodes, or None if nothing in the graph tells it."""
    if node_type not in data.node_types:
        return None
    store = data[node_type]
    with warnings.catch_warnings(action="ignore"):  # PyG's, if it cannot tell.
        count = store.num_nodes
    if count is None and issparse(store.get("x")):  # PyG does not count its rows.
        return store.x.shape[0]
    return count


def count_nodes(data: HeteroData, node_type: str) -> int:
    check_node_type(data, node_type)
    if (count := infer_count(data, node_type)) is None:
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
        x = as_tensor(x)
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


def are_namesakes(first: EdgeType, second: EdgeType) -> bool:
    """Tells whether one edge type is named as the reverse of the other."""
    return first == reverse_hop(second) or second == reverse_hop(first)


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
        edges = from_edge_index(f"'edge_index' of {edge_type}", store["edge_index"])
    elif "adj_t" in store:
        name = f"'adj_t' of {edge_type}"
        edges = from_matrix(name, store["adj_t"], shape[::-1]).reversed()
    elif "adj" in store:
        edges = from_matrix(f"'adj' of {edge_type}", store["adj"], shape)
    else:
        raise ValueError(f"{edge_type} has no 'edge_index', 'adj_t' or 'adj'")
    return edges if edge_type == hop else edges.reversed()


def edge_attribute(store: Any, name: str | None) -> Any:
    """Finds an attribute, or the `edge_weight` that `ToSparseTensor` has moved."""
    if name == "edge_weight" and name not in store and "edge_index" not in store:
        return matrix_values(store.get("adj_t", store.get("adj")))
    return store.get(name) if name is not None else None


def read_edge_values(data: HeteroData, hop: EdgeType, name: str | None) -> Any:
    """Returns the attribute `name`, one number for each edge, if the hop has it."""
    stored = stored_type(data, hop)
    if (value := edge_attribute(data[stored], name)) is None:
        return None
    value = value if isinstance(value, Tensor) else np.asarray(value)
    size = len(read_edges(data, hop).source)
    if value.shape not in ((size,), (size, 1)):
        raise ValueError(
            f"'{name}' of {stored} must have shape [{size}] (got {list(value.shape)})"
        )
    return value.reshape(size)


def read_weights(
    data: HeteroData, hop: EdgeType, name: str | None
) -> NDArray[np.float64] | None:
    if isinstance(value := read_edge_values(data, hop, name), Tensor):
        value = value.detach().cpu().double()
    return None if value is None else np.asarray(value, np.float64)


def read_node_times(
    data: HeteroData, node_type: str, name: str | None
) -> NDArray[np.int64] | None:
    size = count_nodes(data, node_type)
    if name is None or (value := data[node_type].get(name)) is None:
        return None
    value = value.reshape(size) if np.shape(value) == (size, 1) else value
    return as_times(f"data['{node_type}'].{name}", value, size)


def are_mirrors(data: HeteroData, first: EdgeType, second: EdgeType) -> bool:
    """Tells whether one relation holds the transposed edges of the other."""
    if first[::2] != second[::-2]:
        return False
    a, b = read_edges(data, first).reversed(), read_edges(data, second)
    if len(a.source) != len(b.source) or a.source.sum() != b.source.sum():
        return False
    # Most mirrors share their order, which spares a sort.
    return all(map(np.array_equal, a, b)) or np.array_equal(a.sorted(), b.sorted())
