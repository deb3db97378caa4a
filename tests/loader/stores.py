"""A least FeatureStore, with an attribute class of its own, and a least GraphStore."""

from dataclasses import dataclass

from torch_geometric.data import EdgeAttr, FeatureStore, GraphStore, TensorAttr
from torch_geometric.index import index2ptr


@dataclass
class ShardAttr(TensorAttr):
    shard: str = ""


class Features(FeatureStore):
    def __init__(self, data):
        super().__init__(ShardAttr)
        self.__dict__["tensors"] = {
            (kind, name): value
            for kind, store in data.node_items() + data.edge_items()
            for name, value in store.items()
            if name not in ("num_nodes", "edge_index")
        }

    def _get_tensor(self, attr):
        assert attr.shard == "own"
        value = self.tensors[attr.group_name, attr.attr_name]
        return value if attr.index is None else value[attr.index]

    def _get_tensor_size(self, attr):
        return self.tensors[attr.group_name, attr.attr_name].shape

    def get_all_tensor_attrs(self):
        return [ShardAttr(*key, shard="own") for key in self.tensors]

    _put_tensor = _remove_tensor = None


class Edges(GraphStore):
    def __init__(self, data, layout):
        super().__init__()
        self.__dict__["edges"] = {}
        for kind, (row, col) in data.edge_index_dict.items():
            size = data[kind].size()
            if layout == "csr":
                row, col = index2ptr(row.sort().values, size[0]), col[row.argsort()]
            elif layout == "csc":
                row, col = row[col.argsort()], index2ptr(col.sort().values, size[1])
            self.edges[kind] = EdgeAttr(kind, layout, size=size), (row, col)

    def _get_edge_index(self, attr):
        return self.edges[attr.edge_type][1]

    def get_all_edge_attrs(self):
        return [attr for attr, _ in self.edges.values()]

    _put_edge_index = _remove_edge_index = None
