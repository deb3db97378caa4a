"""Draws independent random walks."""

from torch_geometric.data import HeteroData

from pyg_metapath.metapath import MetaPath
from pyg_metapath.sampler.metapath_sampler import MetaPathSampler


class WalkSampler(MetaPathSampler):
    """Starts `num_walks` walks along `path` from each root. Walks may repeat one
    another and revisit nodes, and one that meets a dead end yields no row."""

    _with_replacement = True

    def __init__(
        self, data: HeteroData, path: MetaPath, num_walks: int, edge_ids: bool
    ) -> None:
        fan_out = [num_walks] + [1] * (len(path) - 1)
        super().__init__(data, [path], fan_out, revisit=True, edge_ids=edge_ids)
