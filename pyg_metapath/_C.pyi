"""The compiled core. It is private, and trusts the indexes that it is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyg_metapath.index.csr import Csr

HAS_OPENMP: bool
UNBOUNDED: int

_Capsule = Any  # Of DLPack, with an int64 tensor.

class OverBudget(MemoryError):
    """Its arguments are the number of a metapath and the bytes needed so far."""

def index_edges(
    row: NDArray[Any],
    col: NDArray[Any],
    num_rows: int,
    num_cols: int,
    edge_ids: bool,
    num_threads: int,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int64] | None, int]:
    """Returns `rowptr`, `col`, the edge ids if wanted, and the largest degree."""

def order_by_time(
    rowptr: NDArray[np.int64],
    col: NDArray[np.int32],
    edge_id: NDArray[np.int64],
    time: NDArray[np.int64],
    num_threads: int,
) -> None:
    """Reorders each row of the last three arrays, in place."""

def sum_within_rows(
    rowptr: NDArray[np.int64], weight: NDArray[np.float64], num_threads: int
) -> NDArray[np.float64]: ...

class Conditions:
    """csrc/conditions.h describes these. `links` is `[2, num_groups, group_size]`."""

    def __init__(
        self, time: NDArray[np.int64], links: NDArray[np.int64], crossings: list[int]
    ) -> None: ...

# csrc/plan.h describes the arguments of the next four classes.
class OutputSpec:
    def __init__(
        self,
        paths: list[list[int]],
        num_nodes: list[int],
        max_instances: int,
        min_slots: int,
        edge_ids: bool,
        max_bytes: float,
    ) -> None: ...

class _Plan:
    def __init__(self, spec: OutputSpec) -> None: ...
    def sample(
        self,
        roots: _Capsule,
        conditions: Conditions | None,
        seed: int,
        padded: bool,
        local: bool,
        num_threads: int,
        /,
    ) -> tuple[
        _Capsule,
        tuple[tuple[_Capsule, _Capsule | None, _Capsule, int, int], ...],
        tuple[_Capsule, ...],
    ]:
        """Returns a copy of the roots; `(nodes, edges, ptr, K, total)` for each
        metapath; and, if `local`, the original ids for each node type."""

class InstancePlan(_Plan):
    def add_hop(
        self,
        index: Csr,
        depth: int,
        num_neighbors: int,
        key: int,
        banned: list[int],
        path: int,
        ends_path: bool,
        window: int,
        latest_first: bool,
        with_replacement: bool,
    ) -> None: ...

class EndPlan(_Plan):
    def add_chain(self, links: list[tuple[Csr, Csr]], key: int) -> None: ...

_Floats = NDArray[np.float32]

class Attention:
    """Views the inputs that csrc/attention.h describes, and checks them."""

    def __init__(
        self,
        node: _Floats,
        root: _Floats,
        ptr: NDArray[np.int64],
        source: NDArray[np.int64],
        kept: NDArray[np.bool_],
        epsilon: float,
    ) -> None: ...
    def forward(self, num_threads: int) -> tuple[_Floats, _Floats, _Floats]:
        """Returns each root's output, and each edge's weight and cosine."""

    def backward(
        self,
        out: _Floats,
        weight: _Floats,
        cosine: _Floats,
        grad_out: _Floats,
        num_threads: int,
    ) -> tuple[_Floats, _Floats]:
        """Returns the gradients of `node` and `root`."""

class ActivatedSum:
    """Views the inputs that csrc/activated_sum.h describes, and checks them."""

    def __init__(
        self,
        table: _Floats,
        bias: _Floats,
        rows: NDArray[np.int64],
        start: NDArray[np.int64],
        ptr: NDArray[np.int64],
        is_sigmoid: bool,
    ) -> None: ...
    def forward(self, num_threads: int) -> _Floats: ...
    def backward(self, grad_out: _Floats, num_threads: int) -> tuple[_Floats, _Floats]:
        """Returns the gradients of `table` and `bias`."""

def compress(
    x: _Floats, max_entries: int, num_threads: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], _Floats] | None:
    """Returns a matrix in CSR form, unless it has more than `max_entries`."""

def transposed_product(
    ptr: NDArray[np.int64],
    col: NDArray[np.int64],
    value: _Floats,
    num_cols: int,
    y: _Floats,
    num_threads: int,
) -> _Floats: ...
def sum_bags(
    ptr: NDArray[np.int64],
    col: NDArray[np.int64],
    value: _Floats,
    num_cols: int,
    nodes: NDArray[np.int64],
    bag_ptr: NDArray[np.int64],
    block_size: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64], _Floats]: ...
def gather(
    matrix: NDArray[np.uint8], ids: NDArray[np.int64], num_threads: int
) -> NDArray[np.uint8]: ...
