"""Checks a padded tensor against the edges, whoever drew it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


def find_fault(
    index: NDArray[Any],
    roots: NDArray[Any],
    adjacencies: Sequence[csr_array],
    bound: int,
    replace: bool,
    revisit: bool,
) -> str | None:
    """Returns what is wrong with the instances of `roots`, if anything.

    Args:
        adjacencies: For each hop, the number of edges between each pair of nodes.
        replace: Whether an edge may be drawn twice.
        revisit: Whether all edges were eligible. Only then are the counts checked.
    """
    valid = index[:, :, 0] >= 0
    owner, rows = valid.nonzero()[0], index[valid]
    if (valid[:, 1:] > valid[:, :-1]).any() or (index[~valid] != -1).any():
        return "padding is not -1, or comes before an instance"
    if (rows[:, 0] != roots[owner]).any():
        return "an instance does not start at its root"
    if revisit and len(adjacencies) == 1:
        degree = adjacencies[0][roots].sum(axis=1)
        if (valid.sum(axis=1) != degree.clip(max=bound)).any():
            return "a root lacks min(λ, degree) edges"
    if len(rows) == 0:
        return None

    ways = np.ones(len(rows))
    for hop, matrix in enumerate(adjacencies):
        ways *= matrix[rows[:, hop], rows[:, hop + 1]]
    if (ways == 0).any():
        return "an instance crosses an edge that is not in the graph"
    rows = np.column_stack([owner, rows])
    first, times = _distinct(rows)
    if not replace and (times > ways[first]).any():
        return "an edge was drawn twice"
    first, children = _distinct(rows[:, :-1])
    degree = adjacencies[-1].sum(axis=1)[rows[first, -2]]
    if revisit and (children % degree.clip(max=bound)).any():  # Prefixes may repeat.
        return "a prefix did not grow by min(λ, degree) edges"
    return None


def _distinct(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    keys = rows.astype(np.uint64) @ np.random.default_rng(0).integers(
        2**64, size=rows.shape[1], dtype=np.uint64
    )
    return np.unique(keys, return_index=True, return_counts=True)[1:]
