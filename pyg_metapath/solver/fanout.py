"""Chooses λ from the degrees that a path meets."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr
from pyg_metapath.metapath import MetaPath

# How many partial instances a root should have after each hop; the last repeats.
FULL, SCREENING = (128, 1024, 4096), (32, 128, 256)
MAX_INSTANCES = 256


class Fanouts:
    """Gives each prefix the largest λ that its width so far leaves room for. So a hop
    after single edges is drawn widely, and one after hubs narrowly."""

    def __init__(self, index: Mapping[EdgeType, Csr]) -> None:
        @cache
        def growth(hop: EdgeType, bound: int) -> float:
            """A walk reaches a node in proportion to its degree."""
            degree = np.diff(index[hop].rowptr)
            return (degree * degree.clip(max=bound)).sum() / max(degree.sum(), 1)

        self._growth = growth

    def of(
        self, paths: Iterable[MetaPath], widths: Sequence[int]
    ) -> dict[MetaPath, int]:
        bounds = {}
        for path in paths:
            width = 1.0
            for depth, prefix in enumerate(path.prefixes()):
                room = widths[min(depth, len(widths) - 1)] / width
                bounds[prefix] = bound = int(np.clip(room, 1, MAX_INSTANCES))
                width *= max(self._growth(prefix.edge_types[-1], bound), 1)
        return bounds
