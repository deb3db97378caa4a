from pyg_metapath.result.explanation import Explanation, PathEffect
from pyg_metapath.result.fit_result import FitResult, load

__all__ = ["Explanation", "FitResult", "PathEffect", "load"]
