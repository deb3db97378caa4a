"""The inputs of one regression: a matrix that stays sparse although it is centred."""

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch import Tensor

# A column with entries in more than this share of the rows multiplies faster dense.
_DENSE_SHARE = 1 / 40
_COLUMNS_PER_PASS = 4096


class Design:
    """Holds `matrix - present * mean`, so that a root without instances has zeros.

    Args:
        matrix: One row for each root, the training roots first.
        present: Whether each root has instances, averaged over the samples.
        weight: The weight of each training root.

    Attributes:
        variance: The mean squared length of a training row; zero if all are alike.
    """

    def __init__(
        self, matrix: Tensor | csr_array, present: Tensor, weight: Tensor
    ) -> None:
        self.size, self.width = len(weight), matrix.shape[1]
        if not isinstance(matrix, Tensor) and 2 * self.width <= self.size:
            matrix = torch.from_numpy(matrix.toarray())
        self._present = present.unsqueeze(1)
        train = matrix[: self.size]
        total = (weight @ present[: self.size]).clamp(min=1e-30)
        self.mean = _times(train.T, weight.unsqueeze(1)).T / total
        self._pending = self.mean  # What is still to be subtracted.
        before = float((train * train).sum()) / self.size
        if isinstance(matrix, Tensor):
            matrix = matrix - self._present * self.mean
            self._pending = torch.zeros_like(self.mean)
        self._matrix, self._train = matrix, matrix[: self.size]
        variance = float(self.row_squares().mean())
        # Less than this may be all rounding error.
        least = before * (1e-10 if isinstance(matrix, Tensor) else 1e-3)
        self.variance = variance if variance > least else 0.0

    @property
    def dense(self) -> Tensor | None:
        """The training rows, if they are few columns wide."""
        is_narrow = isinstance(self._train, Tensor) and self.width < self.size
        return self._train if is_narrow else None

    def times(self, columns: Tensor) -> Tensor:
        """Multiplies all rows."""
        return _times(self._matrix, columns) - self._present * (self._pending @ columns)

    def transposed_times(self, rows: Tensor) -> Tensor:
        """Multiplies the training rows."""
        totals = self._present[: self.size].T @ rows
        return _times(self._train.T, rows) - self._pending.T * totals

    def row_squares(self) -> Tensor:
        own = torch.as_tensor((self._train * self._train).sum(1))
        return own - 2 * (self._present[: self.size] * self._overlap()).view(-1)

    def gram(self) -> Tensor:
        """Returns the products of all pairs of training rows."""
        if isinstance(self._train, Tensor):
            return self._train @ self._train.T
        present, overlap = self._present[: self.size], self._overlap()
        gram = _sparse_gram(self._train.tocsc())
        return gram.addmm_(present, overlap.T, alpha=-1).addmm_(
            overlap, present.T, alpha=-1
        )

    def _overlap(self) -> Tensor:
        half = self._present[: self.size] * self._pending.square().sum() / 2
        return _times(self._train, self._pending.T) - half


def _times(matrix: Tensor | csr_array, other: Tensor) -> Tensor:
    if isinstance(matrix, Tensor):
        return matrix @ other
    return torch.from_numpy(matrix @ other.numpy())


def _sparse_gram(matrix: csc_array) -> Tensor:
    is_dense = np.diff(matrix.indptr) > _DENSE_SHARE * matrix.shape[0]
    sparse, columns = matrix[:, ~is_dense], np.flatnonzero(is_dense)
    gram = torch.from_numpy((sparse.tocsr() @ sparse.T).toarray())
    for start in range(0, len(columns), _COLUMNS_PER_PASS):
        part = matrix[:, columns[start : start + _COLUMNS_PER_PASS]]
        dense = torch.from_numpy(part.toarray())
        gram.addmm_(dense, dense.T)
    return gram
