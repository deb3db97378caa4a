from pyg_metapath.sampler.metapath_sampler import MetaPathSampler

__all__ = ["MetaPathSampler"]
