"""Makes the features of one node type fit for a layer."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import Module

from pyg_metapath.rows import Rows

_VALUES_PER_PASS = 2**20
# The root mean square length of a scaled row, whatever its width. Chosen on
# validation scores, with `fit`'s learning rate.
_ROW_LENGTH = 4.0


class Features(Module):
    r"""Turns features of any layout and type into dense floats, scaled if asked.

    Scaling centres each column and divides it by its range, which, unlike the
    deviation, does not inflate the rare words in a bag of words.

    Args:
        node_type: Names the features in errors.
        channels: Their width.
        scaled: Whether to scale them, with the statistics that :meth:`fit` takes.
    """

    shift: Tensor
    scale: Tensor

    def __init__(self, node_type: str, channels: int, scaled: bool) -> None:
        super().__init__()
        self.node_type = node_type
        self.scaled = scaled
        self.register_buffer("shift", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        r"""Takes the statistics of all nodes' features, a few rows at a time."""
        if not self.scaled or len(x) == 0:
            return
        first = next(_dense_parts(x))[0]  # Measuring from it avoids cancellation.
        total, squares, low, high = first.new_zeros(4, len(first))
        for part in _dense_parts(x):
            part = part - first
            total += part.sum(dim=0)
            squares += part.square().sum(dim=0)
            low, high = low.minimum(part.amin(dim=0)), high.maximum(part.amax(dim=0))
        mean = total / len(x)
        scale = torch.where(high > low, 1 / (high - low), 0)
        length = ((squares / len(x) - mean**2) @ scale**2).sqrt()
        self.shift.copy_(first + mean)
        self.scale.copy_(scale * _ROW_LENGTH / length if length > 0 else scale)

    def forward(self, x: Tensor) -> Tensor:
        x = _dense(x)
        if x.shape[1:] != self.scale.shape:
            raise ValueError(
                f"The model takes {len(self.scale)} features for '{self.node_type}' "
                f"(got shape {list(x.shape)})"
            )
        if not self.scaled:
            return x.to(self.scale.dtype)
        if not x.is_floating_point():  # Large ids and times differ in their low bits.
            x = x.double() if x.element_size() >= 4 else x.to(self.scale.dtype)
        return (x - self.shift).to(self.scale.dtype).mul_(self.scale)


def check_finite(node_type: str, x: Tensor) -> None:
    values = x if x.layout == torch.strided else x.to_sparse_coo()._values()
    if not values.is_floating_point() or values.numel() == 0:
        return
    if not torch.stack(values.aminmax()).isfinite().all():  # Needs no copy.
        raise ValueError(
            f"data['{node_type}'].x holds NaN or infinity; fill in those values, for "
            f"instance with 'torch.nan_to_num'"
        )


def _dense(x: Tensor) -> Tensor:
    return x.to_dense().unsqueeze(1) if x.dim() == 1 else x.to_dense()


def _dense_parts(x: Tensor) -> Iterator[Tensor]:
    step = max(1, _VALUES_PER_PASS // x.shape[1:].numel())
    rows = Rows(x)
    for start in range(0, len(x), step):
        yield _dense(
            rows.select(torch.arange(start, min(start + step, len(x))))
        ).double()
