"""Lets PyG's own layers learn from our batches."""

import torch
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import coalesce

from pyg_metapath.instances import Instances
from pyg_metapath.loader import MetaPathBatch
from pyg_metapath.metapath import MetaPath


class InstancesToEdges(BaseTransform):
    r"""Adds to a loader's batch an edge from each instance's last node to its root.

    Path :obj:`j` becomes the edge type :obj:`(last type, "metapath_j", root type)`,
    which :obj:`metapath_dict` maps back to its hops. That is the opposite direction
    to :class:`AddMetaPaths`, so that messages reach the roots.

    Args:
        distinct: Whether the instances that join the same two nodes make one edge.
    """

    def __init__(self, distinct: bool = True) -> None:
        self.distinct = distinct

    def forward(self, data: MetaPathBatch) -> MetaPathBatch:
        if not isinstance(data, MetaPathBatch):
            raise TypeError(
                f"InstancesToEdges takes a batch of a MetaPathLoader (got "
                f"{type(data).__name__}); for a whole graph, use AddSampledMetaPaths"
            )
        by_path: dict[MetaPath, list[Instances]] = {}
        for instances in data.instance_dicts().values():
            for path, found in instances.items():
                by_path.setdefault(path, []).append(found)

        data.metapath_dict = {}
        for j, (path, sides) in enumerate(by_path.items()):
            edge_index = torch.cat([found.packed.T[[-1, 0]] for found in sides], dim=1)
            if self.distinct:
                size = max(sides[0].num_nodes)
                edge_index = coalesce(edge_index, num_nodes=size, sort_by_row=False)
            edge_type = path.node_types[-1], f"metapath_{j}", path.node_types[0]
            data[edge_type].edge_index = edge_index
            data.metapath_dict[edge_type] = list(path.edge_types)
        return data
