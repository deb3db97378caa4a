from pyg_metapath.transforms.add_sampled_metapaths import AddSampledMetaPaths
from pyg_metapath.transforms.instances_to_edges import InstancesToEdges

__all__ = ["AddSampledMetaPaths", "InstancesToEdges"]
