"""GraphMSE's semantic feature space alignment (Eq. 7)."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module


class SemanticAlignment(Module):
    r"""Trains block :math:`i` of a path's embedding to stand for node type :math:`i`.

    Discriminator :math:`i` must tell from block :math:`i` whether the path holds
    that type, and must find the type in no other block. In training it sees one
    other block, by a shuffle of the blocks; in evaluation it sees all of them,
    which gives the expectation in Eq. 7 exactly.

    Args:
        channels: The width of a block.
        present: Whether each path holds each type, :obj:`[num_paths, num_types]`.
    """

    present: Tensor

    def __init__(self, channels: int, present: Tensor) -> None:
        super().__init__()
        self.discriminators = Linear(channels, present.size(1))
        self.register_buffer("present", present, persistent=False)

    def reset_parameters(self) -> None:
        self.discriminators.reset_parameters()

    def forward(self, paths: Tensor) -> Tensor:
        r"""Returns Eq. 7 averaged over roots and types, given the path embeddings
        of shape :obj:`[num_roots, num_paths, num_types * channels]`."""
        num_types = self.present.size(1)
        # logits[v, p, j, i] is discriminator i's verdict on block j.
        logits = self.discriminators(paths.unflatten(2, (num_types, -1)))

        own = logits.diagonal(dim1=2, dim2=3)
        target = self.present.to(own.dtype).expand_as(own)
        loss = F.binary_cross_entropy_with_logits(own, target, reduction="sum")
        blocks = torch.arange(num_types, device=paths.device)
        shifts = blocks[1:]  # A rotation leaves no block in its place.
        if self.training and num_types > 1:
            shifts = torch.randint(1, num_types, (1,), device=paths.device)
        for shift in shifts.unbind():
            rotated = logits.index_select(2, (blocks - shift) % num_types)
            others = rotated.diagonal(dim1=2, dim2=3)
            loss = loss + F.softplus(others).sum() / len(shifts)
        return loss / max(own.numel(), 1)
