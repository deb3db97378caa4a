from pyg_metapath.report.page import write_report
from pyg_metapath.report.plots import Plots

__all__ = ["Plots", "write_report"]
