"""GraphMSE's SUM-MLP for all metapaths (Eqs. 4-6), without the concatenation."""

from pyg_metapath.nn.encoders.base import Encoders
from pyg_metapath.nn.encoders.hidden import HiddenEncoders
from pyg_metapath.nn.encoders.linear import LinearEncoders
from pyg_metapath.nn.encoders.slots import Stacked

__all__ = ["Encoders", "HiddenEncoders", "LinearEncoders", "Stacked"]
