from pyg_metapath.ranking import PathScore, Ranking
from pyg_metapath.train.fit import fit
from pyg_metapath.train.result import FitResult

__all__ = ["FitResult", "PathScore", "Ranking", "fit"]
