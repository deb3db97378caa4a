from pyg_metapath.loader.batch import MetaPathBatch
from pyg_metapath.loader.link_loader import LinkMetaPathLoader
from pyg_metapath.loader.metapath_loader import MetaPathLoader

__all__ = ["LinkMetaPathLoader", "MetaPathBatch", "MetaPathLoader"]
