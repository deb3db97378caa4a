"""The inputs of one regression: a matrix that stays sparse although it is centred."""

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch import Tensor

type Sparse = csr_array | csc_array

# A column with entries in more than this share of the rows multiplies faster dense.
_DENSE_SHARE = 1 / 40
_COLUMNS_PER_PASS = 4096


class Design:
    """Holds `matrix - total * mean`, so that a root without instances has zeros.

    Args:
        matrix: One row for each root, the training roots first.
        total: The sum of each root's shares in its instances.
        weight: The weight of each training root.

    Attributes:
        row_squares: The squared length of each training row.
        variance: Their mean, or zero if that may be all rounding error.
    """

    _overlap: Tensor

    def __init__(self, matrix: Tensor | Sparse, total: Tensor, weight: Tensor) -> None:
        self.size, self.width = len(weight), matrix.shape[1]
        if not isinstance(matrix, Tensor) and 2 * self.width <= self.size:
            matrix = torch.from_numpy(matrix.toarray())
        self._matrix, self._total = matrix, total.unsqueeze(1)
        self._train = matrix[: self.size] if self.size < len(total) else matrix
        total = self._total[: self.size]
        norm = (weight @ total).clamp(min=1e-30)
        self.mean = _times(self._train.T, weight.unsqueeze(1)).T / norm
        before = _row_squares(self._train)
        if isinstance(matrix, Tensor):
            self._matrix = matrix - self._total * self.mean
            self._train, self._pending = self._matrix[: self.size], 0 * self.mean
            self.row_squares, error = _row_squares(self._train), 1e-10
        else:
            self._pending = self.mean  # What is still to be subtracted.
            half = total * self.mean.square().sum() / 2
            self._overlap = _times(self._train, self.mean.T) - half
            self.row_squares, error = before - 2 * total * self._overlap, 1e-3
        variance = float(self.row_squares.mean())
        self.variance = variance if variance > error * float(before.mean()) else 0.0

    @property
    def dense(self) -> Tensor | None:
        """The training rows, if they are few columns wide."""
        is_narrow = isinstance(self._train, Tensor) and self.width < self.size
        return self._train if is_narrow else None

    def times(self, columns: Tensor) -> Tensor:
        """Multiplies all rows."""
        return _times(self._matrix, columns) - self._total * (self._pending @ columns)

    def transposed_times(self, rows: Tensor) -> Tensor:
        """Multiplies the training rows."""
        sums = self._total[: self.size].T @ rows
        return _times(self._train.T, rows) - self._pending.T * sums

    def gram(self) -> Tensor:
        """Returns the products of all pairs of training rows."""
        if isinstance(self._train, Tensor):
            return self._train @ self._train.T
        gram, total = _sparse_gram(self._train.tocsc()), self._total[: self.size]
        gram.addmm_(total, self._overlap.T, alpha=-1)
        return gram.addmm_(self._overlap, total.T, alpha=-1)


def _row_squares(matrix: Tensor | Sparse) -> Tensor:
    if isinstance(matrix, Tensor):
        return matrix.square().sum(dim=1, keepdim=True)
    squares = type(matrix)(
        (matrix.data**2, matrix.indices, matrix.indptr), matrix.shape
    )
    return _times(squares, torch.ones(matrix.shape[1], 1, dtype=torch.float32))


def _times(matrix: Tensor | Sparse, other: Tensor) -> Tensor:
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
