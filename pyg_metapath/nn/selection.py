"""GraphMSE's attention over metapaths (Eqs. 9-11)."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module

from pyg_metapath.nn.parallel import is_parallel, mean_over_ranks

_MOMENTUM = 0.2  # The share of the latest batch in the frozen weights.


class PathSelection(Module):
    r"""Gives each metapath one weight, shared by all roots.

    In training the weights are the batch's mean attention, and :attr:`weight`
    keeps their running mean. Evaluation uses :attr:`weight` alone, so that a
    prediction does not depend on its batch. Within
    :class:`~torch.nn.parallel.DistributedDataParallel`, the batch is that of all ranks.

    Attributes:
        weight: The frozen weights, of shape :obj:`[num_paths]`. They sum to one.
        uniform: If set, training weighs all paths equally. This is pre-training.
    """

    weight: Tensor

    def __init__(self, channels: int, num_paths: int) -> None:
        super().__init__()
        self.uniform = False
        self.lin = Linear(2 * channels, channels, bias=False)  # W2
        self.att = Linear(channels, 1, bias=False)  # a
        self.register_buffer("weight", torch.full((num_paths,), 1 / num_paths))

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        self.att.reset_parameters()
        self.weight.fill_(1 / len(self.weight))

    def attention(self, root: Tensor, paths: Tensor) -> Tensor:
        r"""Returns each root's own attention (Eq. 10), :obj:`[num_roots, num_paths]`.

        Args:
            root: :math:`W_1 x_v`, of shape :obj:`[num_roots, channels]`.
            paths: :math:`h_P(v)`, of shape :obj:`[num_roots, num_paths, channels]`.
        """
        for_root, for_path = (self.att.weight @ self.lin.weight).view(2, -1)
        by_path = paths.transpose(0, 1).tanh() @ for_path  # As they lie in memory.
        energy = (root.tanh() @ for_root + by_path).T
        return F.leaky_relu(energy).neg().softmax(dim=1, dtype=self.weight.dtype)

    def forward(self, root: Tensor, paths: Tensor) -> Tensor:
        r"""Returns the weights (Eq. 9), of shape :obj:`[num_paths]`."""
        if not self.training or (len(root) == 0 and not is_parallel()):
            return self.weight.clone()  # A later step must not alter this one's graph.
        if self.uniform:
            weight = torch.full_like(self.weight, 1 / len(self.weight))
        elif is_parallel():
            weight, has_roots = mean_over_ranks(self.attention(root, paths))
            weight = weight.where(has_roots, self.weight)
        else:
            weight = self.attention(root, paths).mean(dim=0)
        self.weight.lerp_(weight.detach().to(self.weight.dtype), _MOMENTUM)
        return weight
