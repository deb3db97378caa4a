from pyg_metapath.nn.graphmse import GraphMSE
from pyg_metapath.nn.graphmse_conv import GraphMSEConv

__all__ = ["GraphMSE", "GraphMSEConv"]
