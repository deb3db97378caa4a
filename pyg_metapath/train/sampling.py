"""The samplers of a search, which share one index and one budget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyg_metapath.graph import EdgeType
from pyg_metapath.index import GraphIndex
from pyg_metapath.metapath import MetaPath
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.solver.fanout import WIDENING, Fanouts
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.problem import Problem

# The mean number of partial instances that a root may have after each hop. The last
# entry holds for all later hops.
FULL, GLANCE = (64, 256, 512, 1024), (32, 64, 128, 256)
_BYTES_PER_INSTANCE = 64  # At the peak of pooling.
_LEAST_ROOM = 16


class Sampling:
    """Chooses λ unless it is given, and caps the instances of a root.

    Args:
        hops: The relations to index.
        num_roots: The most roots that are pooled at once.

    Attributes:
        index: That of `hops`.
        recipe: The one given, with the index and the cap.
        widened: As for `Fanouts`, or `None` if no path may be.
    """

    def __init__(
        self,
        problem: Problem,
        recipe: GraphMSERecipe,
        hops: Sequence[EdgeType],
        num_roots: int,
    ) -> None:
        self._data = data = problem.data
        if recipe.index is None:
            paths = [MetaPath([hop]) for hop in hops]
            index = GraphIndex(data, paths, **vars(recipe.contents))
        else:
            index = GraphIndex.cast(recipe.index)
            index.check(data, hops, recipe.contents)
        self.index = index
        room = recipe.max_bytes // (
            _BYTES_PER_INSTANCE * num_roots * len(problem.seeds)
        )
        room, widest = max(room, _LEAST_ROOM), WIDENING * FULL[-1]
        is_ours = recipe.num_neighbors is None  # Then few roots come near the cap.
        cap = min(widest, WIDENING * room) if is_ours else min(2 * FULL[-1], room)
        self.recipe = replace(
            recipe, index=index, max_instances=recipe.max_instances or cap
        )

        roots = problem.labelled.numpy()
        self._full, self._glance = (
            Fanouts(index, roots, [min(width, room) for width in widths])
            for widths in (FULL, GLANCE)
        )
        self.widened = self._full.widened if is_ours and widest <= room else None

    def bounds(self, paths: Sequence[MetaPath]) -> Any:
        given = self.recipe.num_neighbors
        return self._full.of(paths) if given is None else given

    def full(self, paths: Sequence[MetaPath]) -> MetaPathSampler:
        recipe = replace(self.recipe, num_neighbors=self.bounds(paths))
        return recipe.sampler(self._data, paths)

    def glance(self, paths: Sequence[MetaPath]) -> MetaPathSampler:
        bounds, cap = self._glance.of(paths), 4 * GLANCE[-1]
        recipe = replace(self.recipe, num_neighbors=bounds, max_instances=cap)
        return recipe.sampler(self._data, paths)
