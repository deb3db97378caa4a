"""Draws the instances that GraphMSE encodes."""

from collections.abc import Iterable

from torch_geometric.data import HeteroData

from pyg_metapath import _C
from pyg_metapath.instances import DEFAULT_MAX_BYTES
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
)
from pyg_metapath.sampler.base import Sampler, optional_count
from pyg_metapath.sampler.csr import build_csr
from pyg_metapath.sampler.prefix_tree import NumNeighbors, build_prefix_tree
from pyg_metapath.sampler.threads import usable_threads


class MetaPathSampler(Sampler):
    r"""Draws metapath instances by bounded breadth-first search.

    At each hop, each partial instance grows by exactly min(λ, eligible edges)
    edges, drawn uniformly without replacement. Parallel edges are distinct, and
    dead ends yield no row. The sampler indexes the relations that it needs when it
    is built, and does not look at :obj:`data` again. Threads may share it.

    Args:
        data: The graph. Edges may be stored as :obj:`edge_index`, :obj:`adj_t` or
            :obj:`adj`.
        metapaths: Paths from one root type, in any form that
            :meth:`MetaPath.parse` takes.
        num_neighbors: λ, or :obj:`-1` for all. One number, a list with an entry
            for each hop, or a dictionary of those by edge type.
        revisit: Whether an instance may return to a node that is already on it.
        num_threads: Defaults to :func:`torch.get_num_threads`. A forked process
            always uses one. The result does not depend on it.
        max_instances: Keeps a uniform subset of this size wherever a root has more
            instances of a path.
        pad_to: Fixes K, and so also caps the instances of a root. By default K is
            the largest count in the batch.
        edge_ids: Whether to record the edges that each instance crosses.
        max_bytes: A call that needs more memory, for its work and its result,
            raises :class:`MemoryError` before taking it.

    Example:
        >>> import torch
        >>> data = HeteroData(author={"num_nodes": 3}, paper={"num_nodes": 1})
        >>> data["author", "writes", "paper"].edge_index = torch.tensor(
        ...     [[0, 1], [0, 0]])
        >>> sampler = MetaPathSampler(data, ["author-paper-author"])
        >>> sampler.sample([1, 2], seed=0)["author-paper-author"].index.tolist()
        [[[1, 0, 0]], [[-1, -1, -1]]]
    """

    def __init__(
        self,
        data: HeteroData,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        num_neighbors: NumNeighbors = 10,
        revisit: bool = False,
        num_threads: int | None = None,
        *,
        max_instances: int | None = None,
        pad_to: int | None = None,
        edge_ids: bool = False,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        super().__init__(data, metapaths, num_threads, pad_to, max_bytes)
        self._max_instances = optional_count("max_instances", max_instances)
        self._edge_ids = bool(edge_ids)
        self._hops = build_prefix_tree(self.metapaths, num_neighbors, revisit)
        self._index = {
            hop: build_csr(data, hop, self._edge_ids, usable_threads(self.num_threads))
            for hop in dict.fromkeys(hop.edge_type for hop in self._hops)
        }
        self._plan = self._make_plan()

    def _columns(self, path: MetaPath) -> tuple[str, ...]:
        return path.node_types

    def _make_plan(self) -> _C.InstancePlan:
        max_rows = self._max_instances or _C.UNBOUNDED
        plan = _C.InstancePlan(self._output_spec(max_rows, self._edge_ids))
        for hop in self._hops:
            csr = self._index[hop.edge_type]
            plan.add_hop(
                csr,
                depth=hop.depth,
                num_neighbors=min(hop.num_neighbors, csr.max_degree),
                key=hop.key,
                banned=hop.banned,
                path=hop.path,
                ends_path=hop.ends_path,
            )
        return plan
