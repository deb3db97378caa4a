"""HAHE's personalised attention over metapaths (Eqs. 4 and 5)."""

import torch
from torch import Tensor
from torch.nn import Linear, Module, Parameter

from pyg_metapath.checks import check_int
from pyg_metapath.nn.inputs import look_up
from pyg_metapath.nn.neighborhood import cosine


class PathPreference(Module):
    r"""Gives each root its own weights for the metapaths.

    .. math::
        \gamma_i^\pi = \mathrm{softmax}_\pi \cos(p_i, \tanh(W_p h_i^\pi + b_p))

    The paper learns a table of the :math:`p_i`, whose rows stay random for all
    unlabelled nodes. By default :math:`p_i` is instead a linear function of the mean
    of the node's :math:`h_i^\pi`, which means as much for one node as for another.

    Args:
        in_channels: The width of :math:`h_i^\pi`.
        channels: The width of :math:`p_i`.
        num_nodes: If given, the size of the paper's table. A node appended later
            weighs all paths equally.
    """

    def __init__(
        self, in_channels: int, channels: int, num_nodes: int | None = None
    ) -> None:
        super().__init__()
        self.lin = Linear(in_channels, check_int("preference_channels", channels, 1))
        self.table = None
        if num_nodes is None:
            self.derive = Linear(in_channels, channels)
        else:
            self.table = Parameter(torch.empty(num_nodes, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        if self.table is None:
            self.derive.reset_parameters()
        else:
            torch.nn.init.xavier_uniform_(self.table)

    def forward(self, paths: Tensor, nodes: Tensor) -> Tensor:
        r"""Returns :math:`\gamma`, of shape :obj:`[num_roots, num_paths]`.

        Args:
            paths: :math:`h_i^\pi`, of shape :obj:`[num_roots, num_paths, in_channels]`.
            nodes: The graph's id of each root.
        """
        if self.table is None:
            preference = self.derive(paths.mean(dim=1))
        else:
            preference = look_up(self.table, nodes)
        return cosine(self.lin(paths).tanh(), preference.unsqueeze(1)).softmax(dim=1)
