"""Fast meta-path sampling and meta-path models for PyTorch Geometric."""

# Torch goes first, so that the extension shares its OpenMP runtime. The extension
# goes next, so that a failure to load it is reported as just that.
import torch  # noqa: F401

try:
    import pyg_metapath._C  # noqa: F401
except ModuleNotFoundError:
    raise ImportError(
        f"The extension of pyg_metapath in '{__path__[0]}' is not built for this "
        f"Python. If that is a clone, run 'pip install --editable .' in it, or start "
        f"Python in another folder"
    ) from None

from pyg_metapath.enumeration import enumerate_metapaths
from pyg_metapath.fitting import fit
from pyg_metapath.index import GraphIndex
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.instances import Instances
from pyg_metapath.loader import LinkMetaPathLoader, MetaPathLoader
from pyg_metapath.metapath import MetaPath
from pyg_metapath.ranking import PathScore, Ranking
from pyg_metapath.result import Explanation, FitResult, load
from pyg_metapath.sampler import EndNodeSampler, MetaPathSampler

__all__ = [
    "EndNodeSampler",
    "Explanation",
    "FitResult",
    "GraphIndex",
    "InstanceDict",
    "Instances",
    "LinkMetaPathLoader",
    "MetaPath",
    "MetaPathLoader",
    "MetaPathSampler",
    "PathScore",
    "Ranking",
    "enumerate_metapaths",
    "fit",
    "load",
]
