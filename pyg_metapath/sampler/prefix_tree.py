"""Merges metapaths into the tree of hops that the extension walks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from pyg_metapath.graph import EdgeType
from pyg_metapath.metapath import MetaPath
from pyg_metapath.sampler.base import check_bound, stream_key

NumNeighbors = (
    int
    | Sequence[int]
    | Mapping[EdgeType, int | Sequence[int]]
    | Mapping[MetaPath, int]
)


class Hop(NamedTuple):
    """A node of the tree. csrc/plan.h describes the fields."""

    edge_type: EdgeType
    depth: int
    num_neighbors: int
    key: int
    banned: list[int]
    path: int
    ends_path: bool


def build_prefix_tree(
    metapaths: Sequence[MetaPath], num_neighbors: NumNeighbors, revisit: bool
) -> list[Hop]:
    """Returns one hop for each distinct prefix, in depth-first order."""
    ends = {path.edge_types: i for i, path in enumerate(metapaths)}
    owners = {
        hops[:depth]: i for hops, i in ends.items() for depth in range(1, len(hops))
    } | ends
    return [
        Hop(
            edge_type=prefix[-1],
            depth=len(prefix),
            num_neighbors=_bound(num_neighbors, prefix, metapaths[owner]),
            key=stream_key(prefix),
            banned=[] if revisit else _same_type_positions(prefix),
            path=owner,
            ends_path=prefix in ends,
        )
        for prefix, owner in sorted(owners.items())
    ]


def _bound(num_neighbors: Any, prefix: tuple[EdgeType, ...], path: MetaPath) -> int:
    bound = num_neighbors
    if isinstance(bound, Mapping):
        if (own := MetaPath(prefix)) in bound:
            return check_bound(bound[own])
        if prefix[-1] not in bound:
            raise ValueError(
                f"'num_neighbors' has no entry for {prefix[-1]}, which '{path}' uses"
            )
        bound = bound[prefix[-1]]
    if isinstance(bound, Tensor | np.ndarray):
        bound = bound.tolist()
    if isinstance(bound, list | tuple):
        if len(bound) < len(prefix):
            raise ValueError(
                f"'num_neighbors' needs an entry for each hop: {list(bound)} is too "
                f"short for the {len(path)} hops of '{path}'"
            )
        bound = bound[len(prefix) - 1]
    return check_bound(bound)


def _same_type_positions(prefix: tuple[EdgeType, ...]) -> list[int]:
    return [i for i, (src, _, _) in enumerate(prefix) if src == prefix[-1][2]]
