from pyg_metapath.result.report.page import write_report
from pyg_metapath.result.report.plots import Plots

__all__ = ["Plots", "write_report"]
