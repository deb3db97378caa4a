"""Chooses λ from the degrees that a path meets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr
from pyg_metapath.metapath import MetaPath

WIDENING = 8
_BOUNDS = np.unique(np.geomspace(1, 1024, 31).round().astype(int))
_NUM_WALKERS = 1024


class _Frontier(NamedTuple):
    """A sample of the nodes where partial instances end, and their mean number."""

    nodes: NDArray[Any]
    width: float


class Fanouts:
    """Gives each prefix the largest λ that keeps its mean width within `widths`. So a
    hop after single edges is drawn widely, and one after hubs narrowly.

    Attributes:
        widened: The paths whose last hop gets eight times that λ.
    """

    def __init__(
        self, index: Mapping[EdgeType, Csr], roots: NDArray[Any], widths: Sequence[int]
    ) -> None:
        self._index, self._widths = index, widths
        self.widened: set[MetaPath] = set()
        self._frontiers: dict[tuple[EdgeType, ...], _Frontier] = {}
        self._frontiers[()] = _Frontier(roots, 1.0)

    def of(self, paths: Iterable[MetaPath]) -> dict[MetaPath, int]:
        prefixes = dict.fromkeys(prefix for path in paths for prefix in path.prefixes())
        return {
            p: self._step(p.edge_types)[0] * (WIDENING if p in self.widened else 1)
            for p in prefixes
        }

    def _step(self, hops: tuple[EdgeType, ...]) -> tuple[int, NDArray[Any]]:
        """Returns λ for the last hop, and the degrees of the frontier before it."""
        (nodes, width), rowptr = self._frontier(hops[:-1]), self._index[hops[-1]].rowptr
        degree = rowptr[nodes + 1] - rowptr[nodes]
        room = self._widths[min(len(hops), len(self._widths)) - 1] * len(nodes)
        fits = width * degree.clip(max=_BOUNDS[:, None]).sum(axis=1) <= room
        return int(_BOUNDS[fits].max(initial=1)), degree

    def _frontier(self, hops: tuple[EdgeType, ...]) -> _Frontier:
        if hops not in self._frontiers:
            (nodes, width), csr = self._frontier(hops[:-1]), self._index[hops[-1]]
            bound, degree = self._step(hops)
            frontier, drawn = _Frontier(nodes[:0], 0.0), degree.clip(max=bound)
            if drawn.any():
                rng = np.random.default_rng(0)
                parent = rng.choice(len(nodes), _NUM_WALKERS, p=drawn / drawn.sum())
                edge = csr.rowptr[nodes[parent]] + rng.integers(degree[parent])
                frontier = _Frontier(csr.col[edge], width * drawn.mean())
            self._frontiers[hops] = frontier
        return self._frontiers[hops]
