"""Makes the features of one node type fit for a layer."""

from collections.abc import Iterator
from itertools import chain

import torch
from torch import Tensor
from torch.nn import Module

from pyg_metapath.rows import CsrRows, Rows, compress

_VALUES_PER_PASS = 2**20
# The root mean square length of a scaled row, whatever its width. Chosen on
# validation scores, with `fit`'s learning rate.
_ROW_LENGTH = 4.0
_SAMPLED_ROWS = 4096
# In median deviations: the reach of the bulk, and where far outliers begin.
_BULK, _FAR = 6, 18
_MIN_WORDS, _MAX_WORD_SHARE = 100, 0.25


class Features(Module):
    r"""Turns features of any layout and type into dense floats, scaled if asked.

    Scaling divides each column by its range. A bag of words (100 or more columns,
    none negative, over three quarters zeros) is then weighted by inverse document
    frequency, and its rows get equal lengths. Other features are centred, and in a
    column with far outliers, values beyond the bulk first move to a log scale.

    Args:
        node_type: Names the features in errors.
        channels: Their width.
        scaled: Whether to scale them, with the statistics that :meth:`fit` takes.
    """

    shift: Tensor
    scale: Tensor
    bulk: Tensor

    def __init__(self, node_type: str, channels: int, scaled: bool) -> None:
        super().__init__()
        self.node_type = node_type
        self.scaled = scaled
        self.is_bag = self.has_tails = False
        self.register_buffer("shift", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))
        self.register_buffer("bulk", torch.zeros(channels))  # Zero without outliers.

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.is_bag, self.has_tails])

    def set_extra_state(self, state: Tensor) -> None:
        self.is_bag, self.has_tails = state.bool().tolist()

    @torch.no_grad()
    def fit(self, x: Tensor, weigh_words: bool = True) -> None:
        r"""Takes the statistics of all nodes' features. Without :obj:`weigh_words`, a
        bag of words is treated as other features are."""
        if not self.scaled or len(x) == 0:
            return
        words = as_bag(x) if weigh_words else None
        self.is_bag = words is not None
        if words is None:
            self._fit_columns(x)
        else:
            self._fit_words(compress(words))

    def forward(self, x: Tensor) -> Tensor:
        x = _dense(x)
        if x.shape[1:] != self.scale.shape:
            raise ValueError(
                f"The model takes {len(self.scale)} features for '{self.node_type}' "
                f"(got shape {list(x.shape)})"
            )
        if not self.scaled:
            return x.to(self.scale.dtype)
        if self.is_bag:
            x = x.to(self.scale.dtype) * self.scale
            return x * _to_row_length(torch.linalg.vector_norm(x, dim=1, keepdim=True))
        if not x.is_floating_point():  # Large ids and times differ in their low bits.
            x = x.double() if x.element_size() >= 4 else x.to(self.scale.dtype)
        x = _tame(x - self.shift, self.bulk) if self.has_tails else x - self.shift
        return x.to(self.scale.dtype).mul_(self.scale)

    def keeping_sparse(self, x: Tensor) -> Tensor:
        r"""Works like a call, but leaves sparse CPU features sparse where it can."""
        is_sparse = (
            x.is_cpu and x.is_sparse and x.dense_dim() == 0 and not x.requires_grad
        )
        if (
            not is_sparse
            or x.shape[1:] != self.scale.shape
            or self.scaled != self.is_bag
        ):
            return self(x)
        x = x.coalesce().to(self.scale.dtype)
        if not self.scaled:
            return x
        row, col = index = x.indices()
        value = x.values() * self.scale.index_select(0, col)
        squares = value.new_zeros(len(x)).index_add_(0, row, value.square())
        value *= _to_row_length(squares.sqrt()).index_select(0, row)
        return torch.sparse_coo_tensor(
            index, value, x.shape, check_invariants=False, is_coalesced=True
        )

    def _fit_words(self, words: CsrRows) -> None:
        col, value = words.col.long().cpu(), words.value.cpu().double()
        high = value.new_zeros(len(self.scale)).scatter_reduce_(0, col, value, "amax")
        uses = col[value > 0].bincount(minlength=len(high))
        rarity = ((len(words.ptr) - 1) / (1 + uses)).log().clamp(min=1)
        self.shift.zero_()
        self.scale.copy_(torch.where(high > 0, rarity / high, 0))

    def _fit_columns(self, x: Tensor) -> None:
        sample = _dense(sample_rows(x)).double()
        median = sample.median(dim=0).values  # Measuring from it avoids cancellation.
        mean, variance, low, high = _moments(part - median for part in _dense_parts(x))
        away = (sample - median).abs()  # Columns that are mostly one value count too.
        deviation = away.where(away > 0, torch.nan).nanmedian(dim=0).values
        is_wild = high.maximum(-low) > _FAR * deviation
        self.has_tails = bool(is_wild.any())
        self.bulk.copy_(bulk := torch.where(is_wild, _BULK * deviation, 0))
        self.shift.copy_(shift := median + mean.where(~is_wild, 0))
        if self.has_tails:
            tamed = (_tame(part - shift, bulk) for part in _dense_parts(x))
            _, variance, low, high = _moments(tamed)
        scale = torch.where(high > low, 1 / (high - low), 0)
        length = (variance @ scale**2).sqrt()
        self.scale.copy_(scale * _ROW_LENGTH / length if length > 0 else scale)


def sample_rows(x: Tensor) -> Tensor:
    """Returns up to a few thousand rows, spread over all."""
    count = min(len(x), _SAMPLED_ROWS, max(16, _VALUES_PER_PASS // x.shape[1:].numel()))
    return Rows(x).select(torch.arange(count) * len(x) // count)


def _moments(parts: Iterator[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns each column's mean, variance, minimum and maximum."""
    first = next(parts)
    total, squares = first.new_zeros(2, first.size(1))
    low, high, count = first[0], first[0], 0
    for part in chain([first], parts):
        count += len(part)
        total += part.sum(dim=0)
        squares += part.square().sum(dim=0)
        low, high = low.minimum(part.amin(dim=0)), high.maximum(part.amax(dim=0))
    return total / count, squares / count - (total / count) ** 2, low, high


def _tame(x: Tensor, bulk: Tensor) -> Tensor:
    """Beyond ±`bulk`, unless that is zero, grows as a logarithm up to thrice it."""
    unit = bulk.where(bulk > 0, 1) / _BULK
    beyond = ((x.abs() - bulk).clamp(min=0) / unit).log1p().clamp(max=2 * _BULK)
    return torch.where(bulk > 0, x.clamp(-bulk, bulk) + x.sign() * unit * beyond, x)


def as_bag(x: Tensor) -> Tensor | None:
    """Returns `x` as a sparse tensor if it is a bag of words."""
    if x.dim() != 2 or x.size(1) < _MIN_WORDS:
        return None
    limit = _MAX_WORD_SHARE * x.numel()
    if x.layout == torch.strided:
        part = x[:: max(1, len(x) // 256)]  # Spares dense features a whole pass.
        if part.count_nonzero() > 1.2 * _MAX_WORD_SHARE * part.numel():
            return None
    x = x.to_sparse_coo().coalesce()
    return x if x.values().count_nonzero() < limit and (x.values() >= 0).all() else None


def _to_row_length(length: Tensor) -> Tensor:
    return _ROW_LENGTH / length.where(length > 0, 1)


def check_finite(node_type: str, x: Tensor) -> None:
    values = x if x.layout == torch.strided else x.to_sparse_coo()._values()
    name = f"data['{node_type}'].x"
    if values.is_complex():
        raise ValueError(f"{name} is complex; give the two parts as separate columns")
    if not values.is_floating_point() or values.numel() == 0:
        return
    extremes = torch.stack(values.aminmax())  # Needs no copy.
    if not extremes.isfinite().all():
        raise ValueError(
            f"{name} holds NaN or infinity; fill in those values, for instance with "
            f"'torch.nan_to_num'"
        )
    if not extremes.float().isfinite().all():
        raise ValueError(f"{name} holds values beyond the range of float32; scale them")


def _dense(x: Tensor) -> Tensor:
    return x.to_dense().unsqueeze(1) if x.dim() == 1 else x.to_dense()


def _dense_parts(x: Tensor) -> Iterator[Tensor]:
    step = max(1, _VALUES_PER_PASS // x.shape[1:].numel())
    rows = Rows(x)
    for start in range(0, len(x), step):
        yield _dense(
            rows.select(torch.arange(start, min(start + step, len(x))))
        ).double()
