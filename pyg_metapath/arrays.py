"""Reads the tensors, node ids, masks and times that users pass, in any form."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import issparse
from torch import Tensor
from torch_geometric.data import HeteroData

NodeIds = Tensor | NDArray[Any] | Sequence[int]

_ID_TYPES = np.dtype(np.int64), np.dtype(np.int32)
_FEW_NODES = 4  # Among so few, ids may happen to look like a mask.


def as_tensor(value: Any) -> Tensor:
    """Views `value`, even a read-only mapping of a file, which we only read."""
    if issparse(value):
        value = value.tocoo()
        index, data = torch.tensor(np.stack(value.coords)), torch.tensor(value.data)
        return torch.sparse_coo_tensor(index, data, value.shape, check_invariants=True)
    if isinstance(value, np.ndarray) and min(value.strides, default=0) < 0:
        value = value.copy()  # Torch has no such views.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.as_tensor(value)


def as_ids(name: str, ids: NodeIds) -> NDArray[Any]:
    """Returns `ids` as int32 or int64 on the host, without a copy if possible."""
    if isinstance(ids, Tensor):
        if ids.is_floating_point():  # NumPy lacks some of these types.
            raise _not_integers(name, ids.dtype)
        array = ids.numpy() if ids.is_cpu else ids.numpy(force=True)
    else:
        array = np.asarray(ids)
    if array.dtype in _ID_TYPES:
        return array
    if array.dtype.kind not in "iu" and array.size > 0:
        raise _not_integers(name, array.dtype)
    return array.astype(np.int64)


def as_id_vector(name: str, ids: NodeIds) -> NDArray[Any]:
    array = as_ids(name, ids)
    if array.ndim != 1:
        raise ValueError(
            f"{name} must be a vector of node ids (got shape {list(array.shape)})"
        )
    return array


def as_id_tensor(name: str, ids: NodeIds) -> Tensor:
    """Returns an int64 vector on the host: `ids` itself, if it is one."""
    if (
        type(ids) is Tensor
        and ids.dtype is torch.int64
        and ids.is_cpu
        and ids.ndim == 1
        and not ids.is_sparse
    ):
        return ids
    return torch.from_numpy(as_id_vector(name, ids).astype(np.int64))


def is_mask(nodes: NodeIds | None) -> bool:
    if isinstance(nodes, Tensor):
        return nodes.dtype == torch.bool
    return np.asarray(nodes).dtype == bool


def strip_type(name: str, nodes: Any, root_type: str) -> NodeIds | None:
    """Reads PyG's forms `type` and `(type, nodes)`, and passes others through."""
    if isinstance(nodes, HeteroData):
        raise TypeError(f"{name} must be ids or a mask; a graph is passed as 'data'")
    if isinstance(nodes, str):
        nodes = nodes, None
    if (
        isinstance(nodes, tuple | list)
        and len(nodes) == 2
        and isinstance(nodes[0], str)
    ):
        node_type, nodes = nodes
        if node_type != root_type:
            raise ValueError(
                f"{name} are of type '{node_type}', but the metapaths start at "
                f"'{root_type}'"
            )
    return nodes


def select_nodes(name: str, nodes: NodeIds | None, num_nodes: int) -> Tensor:
    """Returns the int64 ids that a mask, some ids or `None` (all nodes) select."""
    if nodes is None:
        return torch.arange(num_nodes)
    if is_mask(nodes):
        mask = as_tensor(nodes)
        if mask.shape != (num_nodes,):
            raise ValueError(
                f"{name} is a mask of shape {list(mask.shape)}, but there are "
                f"{num_nodes} nodes"
            )
        return mask.nonzero().view(-1).cpu()
    ids = as_id_vector(name, nodes).astype(np.int64)
    if len(ids) == num_nodes > _FEW_NODES and ids.max() == 1:
        raise TypeError(
            f"{name} holds a 0 or 1 for each node, which would be read as node ids; "
            f"use '.bool()' to make it a mask"
        )
    check_range(name, ids, num_nodes)
    return torch.from_numpy(ids)


def check_range(name: str, ids: NDArray[Any], num_nodes: int) -> None:
    outside = ids[(ids < 0) | (ids >= num_nodes)]
    if outside.size > 0:
        raise IndexError(
            f"{name} holds node {outside[0]}, outside the range [0, {num_nodes})"
        )


def as_times(name: str, times: Any, size: int | None = None) -> NDArray[np.int64]:
    """Returns a vector of timestamps, of length `size` if that is given."""
    try:
        array = as_ids(name, times).astype(np.int64, "C", copy=False)
    except TypeError:
        raise TypeError(
            f"{name} must hold integers, such as years or seconds since 1970"
        ) from None
    if size is not None and array.shape != (size,):
        raise ValueError(f"{name} must have shape [{size}] (got {list(array.shape)})")
    return array


def _not_integers(name: str, dtype: Any) -> TypeError:
    fix = "mask.nonzero().view(-1)" if dtype == np.dtype(bool) else ".long()"
    return TypeError(f"{name} must hold integer ids (got {dtype}); use '{fix}'")
