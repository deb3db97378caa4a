from pyg_metapath.index.graph_index import GraphIndex

__all__ = ["GraphIndex"]
