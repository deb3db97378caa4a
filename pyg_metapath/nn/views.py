"""What a solved model can see of one node type's features."""

import torch
from torch import Tensor
from torch.nn import Module

from pyg_metapath.nn.features import Features, sample_rows
from pyg_metapath.rows import CsrRows, compress

_MAX_CHANNELS = 64  # With more, the hidden units would miss most of them.
_HIDDEN_CHANNELS = 256


class FeatureViews(Module):
    r"""The scaled features and, if they are few, a hidden layer of fixed weights.

    Each hidden unit is the cosine of a random mixture of one or two features, so a
    linear model of the units can fit a smooth function of any feature or pair.
    """

    frequency: Tensor
    phase: Tensor

    def __init__(self, node_type: str, channels: int, scaled: bool) -> None:
        super().__init__()
        self.node_type, self.channels = node_type, channels
        self.has_hidden = channels <= _MAX_CHANNELS
        self.features = Features(node_type, channels, scaled)
        units = _HIDDEN_CHANNELS * self.has_hidden
        self.register_buffer("frequency", torch.zeros(channels, units))
        self.register_buffer("phase", torch.zeros(units))

    def fit(self, x: Tensor) -> None:
        r"""Takes the statistics of all nodes' features, and draws the hidden units."""
        self.features.fit(x)
        if not self.has_hidden or len(x) == 0:
            return
        generator = torch.Generator().manual_seed(0)
        deviation = self.features(sample_rows(x).cpu()).std(dim=0, correction=0)
        inverse = torch.where(deviation > 0, 1 / deviation, 0)
        units = torch.arange(_HIDDEN_CHANNELS)
        for some in (units, units[_HIDDEN_CHANNELS // 2 :]):
            chosen = torch.randperm(len(some), generator=generator) % self.channels
            size = torch.randn(len(some), generator=generator)
            self.frequency[chosen, some] += 1.2 * size * inverse[chosen]
        self.phase.uniform_(0, 2 * torch.pi, generator=generator)

    def forward(self, x: Tensor, hidden: bool) -> Tensor | CsrRows:
        if hidden:
            return torch.addmm(self.phase, self.features(x), self.frequency).cos()
        x = self.features.keeping_sparse(x)
        return compress(x) if self.features.is_bag and x.is_sparse else x.to_dense()
