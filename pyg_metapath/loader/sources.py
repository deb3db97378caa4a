"""Where a loader finds the attributes of the nodes it samples."""

from collections.abc import Iterable, Mapping

from scipy.sparse import issparse
from torch import Tensor
from torch_geometric.data import FeatureStore, HeteroData

from pyg_metapath.loader.batch import MetaPathBatch
from pyg_metapath.rows import Rows
from pyg_metapath.stores import Graph, with_index


class GraphAttributes:
    """The attributes of some node types of a `HeteroData`. It holds no edges, so
    none are sent to workers."""

    def __init__(self, data: HeteroData, node_types: Iterable[str]) -> None:
        self._global = dict(data._global_store)
        self._stores = {
            node_type: {
                key: Rows(value, data.__cat_dim__(key, value, data[node_type]))
                if data[node_type].is_node_attr(key) or (key == "x" and issparse(value))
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
            with_index(attr, n_id[attr.group_name])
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
