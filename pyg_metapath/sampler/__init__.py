from pyg_metapath.sampler.base import Sampler
from pyg_metapath.sampler.end_node_sampler import EndNodeSampler
from pyg_metapath.sampler.metapath_sampler import MetaPathSampler

__all__ = ["EndNodeSampler", "MetaPathSampler", "Sampler"]
