"""Sums features over all the ways in which a path can go on from a node."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr
from pyg_metapath.nn.solved import View
from pyg_metapath.nn.views import FeatureViews

_MAX_WORK, _MAX_VALUES = 2**25, 2**21  # For each hop: multiplications, and results.
_KEPT_TABLES = 32
TAIL_VIEWS: tuple[View, ...] = "walks", "sums"

Hops = tuple[EdgeType, ...]


class Tails:
    """Behind hubs, nodes differ by less than the noise of any affordable sample. Sparse
    products have no such noise.

    Args:
        index: The relations.
        x_dict: The features, by type.
        views: What scales them.
    """

    def __init__(
        self,
        index: Mapping[EdgeType, Csr],
        x_dict: Mapping[str, Tensor],
        views: Mapping[str, FeatureViews],
        num_classes: int,
    ) -> None:
        self._index, self._views, self._num_classes = index, views, num_classes
        self._features: Callable[[str], Tensor] = cache(
            lambda node_type: views[node_type].features(x_dict[node_type].cpu())
        )
        self.table = lru_cache(_KEPT_TABLES)(self._table)

    def can_sum(self, hops: Hops) -> bool:
        """Times differ from root to root, so a common table would show the future."""
        view = self._views.get(hops[-1][2])
        if view is None or not view.has_hidden:
            return False
        width = max(view.channels, self._num_classes)
        return all(
            csr.time is None
            and csr.weight is None
            and len(csr.col) * view.channels <= _MAX_WORK
            and max(len(csr.rowptr), int(csr.col.max(initial=0))) * width <= _MAX_VALUES
            for csr in map(self._index.__getitem__, hops)
        )

    def _table(self, hops: Hops, by_walk: bool) -> NDArray[Any]:
        """Returns, for each node where `hops` start, the weighted sum of the features
        at their ends, and then that of the weights. All walks weigh alike, or each as
        much as a random walk is likely to take it."""
        if len(hops) > 1:
            ends = self.table(hops[1:], by_walk)
        else:
            x = self._features(hops[0][2]).float().numpy()
            ends = np.column_stack([x, np.ones_like(x[:, 0])])
        csr = self._index[hops[0]]
        degree = np.diff(csr.rowptr)
        sums = csr.to_scipy(len(ends)) @ ends
        divisor = degree[:, None] if by_walk else degree.max()
        return sums / np.maximum(divisor, 1).astype(np.float32)
