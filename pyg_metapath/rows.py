"""Gathers rows of node attributes, however those are stored."""

import mmap
import os
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import issparse
from torch import Tensor
from torch.utils.data import get_worker_info
from torch_geometric.loader.utils import index_select

from pyg_metapath import _C
from pyg_metapath.arrays import as_tensor
from pyg_metapath.threads import usable_threads

_MIN_GATHERED = 2**15  # Values.


class CsrRows(NamedTuple):
    """A matrix in CSR form. `rows @ x` has a gradient for `x`."""

    ptr: Tensor
    col: Tensor
    value: Tensor

    def __matmul__(self, x: Tensor) -> Tensor:
        return F.embedding_bag(
            self.col,
            x.contiguous(),
            self.ptr,
            mode="sum",
            per_sample_weights=self.value,
            include_last_offset=True,
        )

    def lengths(self, rows: Tensor) -> Tensor:
        return self.ptr.index_select(0, rows + 1) - self.ptr.index_select(0, rows)

    def select(self, rows: Tensor) -> "CsrRows":
        length = self.lengths(rows).long()
        ptr = F.pad(length.cumsum(0), (1, 0))
        entry = (self.ptr.index_select(0, rows) - ptr[:-1]).repeat_interleave(length)
        entry += torch.arange(len(entry))
        col = self.col.index_select(0, entry).long()
        return CsrRows(ptr, col, self.value.index_select(0, entry))


class Rows:
    """An attribute, readied so that a gather costs only the rows that it takes, and
    so that spawned workers share its memory."""

    def __init__(self, value: Any, dim: int = 0) -> None:
        self._dim = dim
        self._file = _mapped_file(value)
        self._inode = None if self._file is None else os.stat(self._file[0]).st_ino
        if issparse(value) or (
            isinstance(value, np.ndarray) and value.dtype.kind in "bif"
        ):
            value = as_tensor(value)
        if isinstance(value, Tensor) and value.layout != torch.strided:
            self._width, self._sorted = value.size(-1), value.layout != torch.sparse_csr
            plain = value.dim() == 2 and value.dense_dim() == 0 and value.is_cpu
            value = compress(value) if plain and dim == 0 else value.to_sparse_coo()
        self._value = value

    def select(self, n_id: Tensor) -> Any:
        value = self._value
        if isinstance(value, CsrRows):
            ptr, col, values = value.select(n_id)
            index = torch.stack([torch.repeat_interleave(ptr.diff()), col])
            shape = len(n_id), self._width
            return torch.sparse_coo_tensor(
                index, values, shape, check_invariants=False, is_coalesced=self._sorted
            )
        if isinstance(value, list | tuple):
            return [value[i] for i in n_id.tolist()]
        if isinstance(value, np.ndarray) and value.dtype.kind not in "uc":
            return value[n_id.numpy()]
        if self._dim == 0 and _is_worth_gathering(value, len(n_id)):
            matrix = value.flatten(1).view(torch.uint8).numpy()
            rows = _C.gather(matrix, n_id.numpy(), usable_threads(None))
            return torch.from_numpy(rows).view(value.dtype).view(-1, *value.shape[1:])
        if isinstance(value, Tensor):
            n_id = n_id.to(value.device, non_blocking=value.is_cuda)
            if value.is_sparse:
                return value.index_select(self._dim, n_id)
        return index_select(value, n_id, self._dim)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self._file is None:
            return super().__reduce_ex__(protocol)
        return _map_again, (self._file, self._inode, self._dim)


def _is_worth_gathering(value: Any, num_rows: int) -> bool:
    """Our gather prefetches, and writes to recycled pages. In a worker, PyG's writes
    straight to shared memory."""
    return (
        type(value) is Tensor
        and value.is_cpu
        and value.layout == torch.strided
        and value.dim() > 1
        and num_rows * value.shape[1:].numel() >= _MIN_GATHERED
        and value.is_contiguous()
        and value.stride(-1) == 1
        and not (value.requires_grad or value.is_complex() or value.is_quantized)
        and get_worker_info() is None
    )


def compress(matrix: Tensor) -> CsrRows:
    """Returns the rows of a sparse matrix."""
    if matrix.layout == torch.sparse_csr:
        return CsrRows(matrix.crow_indices(), matrix.col_indices(), matrix.values())
    matrix = matrix.to_sparse_coo().coalesce()
    row, col = matrix.indices()
    ptr = torch.searchsorted(row, torch.arange(len(matrix) + 1, device=row.device))
    return CsrRows(ptr, col, matrix.values())


def _mapped_file(value: Any) -> tuple[Any, ...] | None:
    """Returns the arguments with which `np.memmap` gives this very array again."""
    if not isinstance(value, np.memmap) or not isinstance(value.base, mmap.mmap):
        return None  # A slice of a mapping has the wrong `offset`.
    if value.mode == "c" or not os.path.exists(value.filename or ""):
        return None
    order = "C" if value.flags.c_contiguous else "F"
    return value.filename, value.dtype, "r", value.offset, value.shape, order


def _map_again(file: tuple[Any, ...], inode: int, dim: int) -> Rows:
    if os.stat(file[0]).st_ino != inode:
        raise ValueError(f"'{file[0]}' has been replaced since it was mapped")
    return Rows(np.memmap(*file), dim)
