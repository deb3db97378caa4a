from pyg_metapath.nn.graphmse import GraphMSE
from pyg_metapath.nn.graphmse_conv import GraphMSEConv
from pyg_metapath.nn.hahe import HAHE
from pyg_metapath.nn.hahe_conv import HAHEConv, NeighborAttention
from pyg_metapath.nn.loss import classification_loss
from pyg_metapath.nn.parallel import LossOf
from pyg_metapath.nn.preference import PathPreference
from pyg_metapath.nn.solved import SolvedGraphMSE
from pyg_metapath.nn.structure import StructuralFeatures

__all__ = [
    "HAHE",
    "GraphMSE",
    "GraphMSEConv",
    "HAHEConv",
    "LossOf",
    "NeighborAttention",
    "PathPreference",
    "SolvedGraphMSE",
    "StructuralFeatures",
    "classification_loss",
]
