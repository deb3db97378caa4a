"""HAHE's structural features."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch_geometric.data import HeteroData

from pyg_metapath.metapath import MetaPath, MetaPathLike
from pyg_metapath.nn.inputs import extend
from pyg_metapath.nn.walks import WalkCounts


class StructuralFeatures(Module):
    r"""Computes :math:`W_f A_i`, where :math:`A_i` holds the numbers of walks along
    a metapath from node :math:`i`, scaled to length one.

    The weight has a row for each end node. The state dict holds that, not the graph.

    Args:
        data: The graph.
        metapath: The path, in any form.
        out_channels: The width of the output.
    """

    def __init__(
        self, data: HeteroData, metapath: MetaPathLike, out_channels: int
    ) -> None:
        super().__init__()
        self.metapath = MetaPath.parse(metapath, data)
        self.walks = WalkCounts(data, self.metapath)
        self.weight = Parameter(torch.empty(self.walks.num_cols, out_channels))
        self.walks.to(self.weight)
        self._all_rows: Tensor | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.xavier_uniform_(self.weight)

    def set_graph(self, data: HeteroData) -> None:
        r"""Counts walks in another graph. End nodes appended since weigh nothing."""
        self.walks = WalkCounts(data, self.metapath).to(self.weight)
        self._all_rows = None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        r"""Computes all nodes' rows once, without gradient, for the calls within."""
        before = self._all_rows
        with torch.no_grad():
            self._all_rows = self.forward()
        try:
            yield
        finally:
            self._all_rows = before

    def forward(self, nodes: Tensor | None = None) -> Tensor:
        r"""Returns a row for each of :obj:`nodes`, which are the graph's ids."""
        if (rows := self._all_rows) is not None:
            return rows if nodes is None else rows.index_select(0, nodes)
        return self.walks(extend(self.weight, self.walks.num_cols), nodes)
