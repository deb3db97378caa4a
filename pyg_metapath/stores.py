"""Reads a graph from a `(FeatureStore, GraphStore)` pair."""

import copy
from collections.abc import Collection
from typing import Any

import numpy as np
from torch_geometric.data import (
    EdgeLayout,
    FeatureStore,
    GraphStore,
    HeteroData,
    TensorAttr,
)
from torch_geometric.data.remote_backend_utils import num_nodes

from pyg_metapath import graph
from pyg_metapath.arrays import as_ids
from pyg_metapath.edges import Edges, decompress

type Graph = HeteroData | tuple[FeatureStore, GraphStore]


def read_structure(data: Graph, attrs: Collection[str | None]) -> HeteroData:
    """Returns the graph as samplers take it. Of a pair of stores it fetches the
    edges, the sizes and the attributes named in `attrs`."""
    match data:
        case [HeteroData() as both, other] if both is other:
            return both
        case [FeatureStore() as features, GraphStore() as edges]:
            pass
        case _:
            graph.check_graph(data)
            return data
    out = HeteroData()
    for attr in edges.get_all_edge_attrs():
        if not isinstance(attr.edge_type, tuple):
            raise TypeError("The GraphStore must name each edge type by a triple")
        if attr.edge_type in out.edge_types:  # In another layout.
            continue
        for node_type in attr.edge_type[::2]:
            out[node_type].num_nodes = num_nodes(features, edges, node_type)
        out[attr.edge_type].edge_index = np.stack(_fetch_edges(edges, attr))
    for attr in features.get_all_tensor_attrs():
        if attr.attr_name in attrs:
            out[attr.group_name][attr.attr_name] = features.get_tensor(
                with_index(attr, None)
            )
    for store in (s for s in (features, edges) if isinstance(s, HeteroData)):
        for edge_type in out.edge_types:  # It lists no attributes of edges.
            own = store[edge_type] if edge_type in store.edge_types else {}
            out[edge_type].update({name: own[name] for name in attrs if name in own})
    return out


def with_index(attr: TensorAttr, index: Any) -> TensorAttr:
    """Asks for some rows. A store's own subclass may have further fields."""
    attr = copy.copy(attr)
    attr.index = index
    return attr


def _fetch_edges(store: GraphStore, attr: Any) -> Edges:
    name, (row, col) = f"The edges of {attr.edge_type}", store.get_edge_index(attr)
    if attr.layout == EdgeLayout.CSR:
        return decompress(name, row, col, len(row) - 1)
    if attr.layout == EdgeLayout.CSC:
        return decompress(name, col, row, len(col) - 1).reversed()
    return Edges(as_ids(name, row), as_ids(name, col))
