"""Writes the walk counts of a metapath as a short product of sparse matrices."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr, build_csr
from pyg_metapath.metapath import MetaPath

# Stored edge types, each with whether it is walked backwards.
_Route = tuple[tuple[EdgeType, bool], ...]


class Factor(NamedTuple):
    """Counts the walks over one or more hops. An entry may be stored in parts."""

    matrix: csr_array
    transposed: csr_array


class Factors:
    """Factorises paths. Those that share a run of hops, in either direction, share
    its matrices."""

    def __init__(self, data: HeteroData, num_threads: int) -> None:
        self._data = data
        self._num_threads = num_threads
        self._built: dict[_Route, csr_array] = {}

    def of(self, path: MetaPath) -> list[Factor]:
        """Merges two hops wherever their product cannot be larger than they are,
        as it cannot around a review, which has one author and one subject."""
        stored = (graph.stored_type(self._data, hop) for hop in path.edge_types)
        steps = [(s, s != hop) for s, hop in zip(stored, path.edge_types, strict=True)]
        routes: list[_Route] = [(steps[0],)]
        for step in steps[1:]:
            left, right = self._matrix(routes[-1]), self._matrix((step,))
            if np.diff(right.indptr)[left.indices].sum() <= left.nnz + right.nnz:
                routes[-1] += (step,)
            else:
                routes.append((step,))
        return [Factor(self._matrix(r), self._matrix(_reverse(r))) for r in routes]

    def _matrix(self, route: _Route) -> csr_array:
        if route not in self._built:
            self._built[route] = self._build(route)
        return self._built[route]

    def _build(self, route: _Route) -> csr_array:
        if len(route) > 1:
            if (reverse := self._built.get(_reverse(route))) is not None:
                return reverse.T.tocsr()
            return (
                self._matrix(route[:-1]) @ self._matrix(route[-1:])
            ).sorted_indices()
        ((stored, backwards),) = route
        csr = build_csr(self._data, stored, False, self._num_threads, backwards)
        return csr.to_scipy(
            graph.count_nodes(self._data, stored[0 if backwards else 2])
        )


def pattern(matrix: csr_array) -> Csr:
    """Returns where the entries are, as the extension reads it."""
    rowptr, col = matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32)
    return Csr(rowptr, col, None, int(np.diff(rowptr).max(initial=0)))


def _reverse(route: _Route) -> _Route:
    return tuple((stored, not backwards) for stored, backwards in reversed(route))
