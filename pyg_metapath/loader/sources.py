"""Where a loader finds the graph, and the attributes of the nodes it samples."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor
from torch_geometric.data import (
    EdgeLayout,
    FeatureStore,
    GraphStore,
    HeteroData,
    TensorAttr,
)
from torch_geometric.data.remote_backend_utils import num_nodes

from pyg_metapath import graph
from pyg_metapath.checks import as_ids
from pyg_metapath.edges import Edges, decompress
from pyg_metapath.loader.batch import MetaPathBatch
from pyg_metapath.rows import Rows

Graph: TypeAlias = HeteroData | tuple[FeatureStore, GraphStore]


def read_structure(data: Graph, attrs: Iterable[str | None]) -> HeteroData:
    """Returns the graph as samplers take it. Of a pair of stores it fetches the
    edges, the sizes and the attributes named in `attrs`."""
    match data:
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
                attr.group_name, attr.attr_name, None
            )
    return out


def _fetch_edges(store: GraphStore, attr: Any) -> Edges:
    name, (row, col) = f"The edges of {attr.edge_type}", store.get_edge_index(attr)
    if attr.layout == EdgeLayout.CSR:
        return decompress(name, row, col, len(row) - 1)
    if attr.layout == EdgeLayout.CSC:
        return decompress(name, col, row, len(col) - 1).reversed()
    return Edges(as_ids(name, row), as_ids(name, col))


class GraphAttributes:
    """The attributes of some node types of a `HeteroData`. It holds no edges, so
    none are sent to workers."""

    def __init__(self, data: HeteroData, node_types: Iterable[str]) -> None:
        self._global = dict(data._global_store)
        self._stores = {
            node_type: {
                key: Rows(value, data.__cat_dim__(key, value, data[node_type]))
                if data[node_type].is_node_attr(key)
                else value
                for key, value in data[node_type].items()
            }
            for node_type in node_types
        }

    def gather(self, n_id: Mapping[str, Tensor]) -> MetaPathBatch:
        batch = MetaPathBatch()
        batch._global_store.update(self._global)
        for node_type, ids in n_id.items():
            store = batch[node_type]
            store.n_id = ids  # As in PyG, the graph's own `n_id` replaces this one.
            for key, value in self._stores[node_type].items():
                store[key] = value.select(ids) if isinstance(value, Rows) else value
            if "num_nodes" in store:
                store.num_nodes = len(ids)
        return batch


class StoreAttributes:
    """The attributes in a `FeatureStore`, which gets one request for each batch."""

    def __init__(self, store: FeatureStore) -> None:
        self._store = store

    def gather(self, n_id: Mapping[str, Tensor]) -> MetaPathBatch:
        batch = MetaPathBatch()
        for node_type, ids in n_id.items():
            batch[node_type].update({"n_id": ids, "num_nodes": len(ids)})
        attrs = [
            TensorAttr(attr.group_name, attr.attr_name, n_id[attr.group_name])
            for attr in self._store.get_all_tensor_attrs()
            if attr.group_name in n_id
        ]
        for attr, value in zip(attrs, self._store.multi_get_tensor(attrs), strict=True):
            batch[attr.group_name][attr.attr_name] = value
        return batch


Attributes = GraphAttributes | StoreAttributes


def read_attributes(data: Graph, node_types: Iterable[str]) -> Attributes:
    if isinstance(data, HeteroData):
        return GraphAttributes(data, node_types)
    return StoreAttributes(data[0])
