"""Products of a constant sparse matrix with a dense one."""

from typing import Any

import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Module

from pyg_metapath.nn.compact import compact


class _Rows(Module):
    """A matrix in CSR form. It follows `to()`, but is not saved with a model."""

    ptr: Tensor
    col: Tensor
    value: Tensor

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        arrays = {"ptr": matrix.indptr, "col": matrix.indices, "value": matrix.data}
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return weighted_sums(self.ptr, self.col, self.value, x)


class SparseMatrix(Module):
    """Keeps its transpose, so that the backward pass gathers as the forward does."""

    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        self.num_rows, self.num_cols = matrix.shape
        self.rows, self.columns = _Rows(matrix), _Rows(matrix.T.tocsr())

    @property
    def num_entries(self) -> int:
        return len(self.rows.col)

    def forward(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.rows, self.columns)

    def restrict(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor] | None:
        """Returns the columns that `rows` use, then `ptr`, `col` and `value` of that
        submatrix; or `None` if the whole product is about as cheap."""
        if not rows.is_cpu:
            return None
        start = self.rows.ptr.index_select(0, rows).long()
        length = self.rows.ptr.index_select(0, rows + 1) - start
        ptr = F.pad(length.cumsum(0), (1, 0))
        # The backward pass of a submatrix has to sort its entries.
        if 4 * (total := int(ptr[-1])) >= self.num_entries:
            return None
        entry = (start - ptr[:-1]).repeat_interleave(length).add_(torch.arange(total))
        used, col = compact(self.rows.col.index_select(0, entry).long(), self.num_cols)
        return used, ptr, col, self.rows.value.index_select(0, entry)


def weighted_sums(ptr: Tensor, col: Tensor, value: Tensor, x: Tensor) -> Tensor:
    """Multiplies the CSR matrix `(ptr, col, value)` by `x`."""
    return F.embedding_bag(
        col, x, ptr, mode="sum", per_sample_weights=value, include_last_offset=True
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: _Rows, columns: _Rows) -> Tensor:
        ctx.transposed = columns, rows
        return rows(x.contiguous())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(grad, *ctx.transposed), None, None
