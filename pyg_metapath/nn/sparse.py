"""Products of a constant sparse matrix with a dense one."""

from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Module

from pyg_metapath.nn.compact import can_compact, compact
from pyg_metapath.rows import CsrRows


class _Stored(Module):
    """A matrix that follows `to()`, but is not saved with a model."""

    ptr: Tensor
    col: Tensor
    value: Tensor

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        arrays = matrix.indptr, matrix.indices, matrix.data
        for name, array in zip(CsrRows._fields, arrays, strict=True):
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def forward(self) -> CsrRows:
        return CsrRows(self.ptr, self.col, self.value)


class SparseMatrix(Module):
    """Keeps its transpose, so that the backward pass gathers as the forward does."""

    def __init__(self, matrix: csr_array, transposed: csr_array) -> None:
        super().__init__()
        self.num_rows, self.num_cols = matrix.shape
        self.rows, self.columns = _Stored(matrix), _Stored(transposed)

    @property
    def num_entries(self) -> int:
        return len(self.rows.col)

    def forward(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.rows(), self.columns())

    def restrict(self, rows: Tensor) -> tuple[CsrRows, Tensor] | None:
        """Returns the submatrix of `rows` and of the columns that they use, then
        those columns; or `None` if the whole product is about as cheap."""
        whole = self.rows()
        # The backward pass of a submatrix has to sort its entries.
        if not can_compact(rows) or 4 * whole.lengths(rows).sum() >= self.num_entries:
            return None
        part = whole.select(rows)
        used, col = compact(part.col, self.num_cols)
        return part._replace(col=col), used


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: CsrRows, columns: CsrRows) -> Tensor:
        ctx.transposed = columns, rows
        return rows @ x.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(grad, *ctx.transposed), None, None
