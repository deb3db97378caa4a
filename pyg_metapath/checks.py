"""Checks of the arguments that several public functions share."""

import operator
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import issparse
from torch import Tensor

NodeIds = Tensor | NDArray[Any] | Sequence[int]

_ID_TYPES = np.dtype(np.int64), np.dtype(np.int32)


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Returns `value` as an `int` in `[low, high]`."""
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise TypeError(f"'{name}' must be an integer (got {value!r})")
    if number < low or (high is not None and number > high):
        allowed = f"at least {low}" if high is None else f"in [{low}, {high}]"
        raise ValueError(f"'{name}' must be {allowed} (got {number})")
    return number


def check_rate(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1:
        raise ValueError(f"'{name}' must be a number in [0, 1) (got {value!r})")
    return value


def check_seconds(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not value >= 0:
        raise ValueError(f"'{name}' must be at least 0 (got {value!r})")
    return value


def check_seed(seed: Any) -> int:
    """Accepts what `torch.manual_seed` does, and returns 64 unsigned bits."""
    if type(seed) is int and 0 <= seed < 2**64:
        return seed
    return check_int("seed", seed, -(2**63), 2**64 - 1) % 2**64


def draw_seed(generator: torch.Generator | None = None) -> int:
    empty = torch.empty((), dtype=torch.int64, device="cpu")
    return int(empty.random_(generator=generator))


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ValueError(f"'{name}' must be one of {list(choices)} (got {value!r})")


def as_tensor(value: Any) -> Tensor:
    """Views `value`, even a read-only mapping of a file, which we only read."""
    if issparse(value):
        value = value.tocoo()
        index, data = torch.tensor(np.stack(value.coords)), torch.tensor(value.data)
        return torch.sparse_coo_tensor(index, data, value.shape, check_invariants=True)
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


def is_mask(nodes: NodeIds | None) -> bool:
    if isinstance(nodes, Tensor):
        return nodes.dtype == torch.bool
    return np.asarray(nodes).dtype == bool


def strip_type(name: str, nodes: Any, root_type: str) -> NodeIds | None:
    """Reads PyG's forms `type` and `(type, nodes)`, and passes others through."""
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
        mask = torch.as_tensor(nodes)
        if mask.shape != (num_nodes,):
            raise ValueError(
                f"{name} is a mask of shape {list(mask.shape)}, but there are "
                f"{num_nodes} nodes"
            )
        return mask.nonzero().view(-1).cpu()
    ids = as_id_vector(name, nodes).astype(np.int64)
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
        array = as_ids(name, times).astype(np.int64, copy=False)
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
