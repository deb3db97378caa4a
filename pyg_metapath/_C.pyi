"""The compiled core. Only `pyg_metapath.sampler` calls it, with checked arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

HAS_OPENMP: bool
UNBOUNDED: int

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

class Plan:
    """A prefix tree of hops; csrc/plan.h describes the arguments."""

    def __init__(
        self,
        paths: list[list[int]],
        num_nodes: list[int],
        max_instances: int,
        min_slots: int,
        edge_ids: bool,
        max_bytes: float,
    ) -> None: ...
    def add_hop(
        self,
        rowptr: NDArray[np.int64],
        col: NDArray[np.int32],
        edge_id: NDArray[np.int64] | None,
        depth: int,
        num_neighbors: int,
        key: int,
        banned: list[int],
        path: int,
        ends_path: bool,
    ) -> None: ...
    def sample(
        self,
        roots: NDArray[Any],
        seed: int,
        padded: bool,
        local: bool,
        num_threads: int,
    ) -> tuple[
        NDArray[np.int64],
        list[
            tuple[
                NDArray[np.int64], NDArray[np.int64] | None, NDArray[np.int64], int, int
            ]
        ],
        list[NDArray[np.int64]],
    ]:
        """Returns a copy of the roots; `(nodes, edges, ptr, K, total)` for each
        metapath; and, if `local`, the original ids for each node type."""
