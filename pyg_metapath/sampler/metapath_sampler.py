"""Draws the instances that GraphMSE encodes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.arrays import NodeIds, as_times, check_range, select_nodes
from pyg_metapath.checks import check_choice, check_int
from pyg_metapath.files import FilePath
from pyg_metapath.graph import EdgeType
from pyg_metapath.index import GraphIndex
from pyg_metapath.index.contents import Contents
from pyg_metapath.index.csr import Csr
from pyg_metapath.instances import DEFAULT_MAX_BYTES
from pyg_metapath.metapath import MetaPath, MetaPathLike
from pyg_metapath.path_dict import PathDict
from pyg_metapath.sampler.base import Sampler, optional_count, stream_key
from pyg_metapath.sampler.estimate import Estimate, mean_instances
from pyg_metapath.sampler.exclusion import Excluder, Scope
from pyg_metapath.sampler.prefix_tree import Hop, NumNeighbors, build_prefix_tree
from pyg_metapath.threads import usable_threads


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
            for each hop, or a dictionary of those by edge type. A key that is a
            :class:`MetaPath` bounds the last hop of that prefix.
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
        weight_attr: Names edge weights. Each edge in turn is then drawn in
            proportion to its weight, and one of weight zero is not eligible.
        time_attr: Names integer times on edges, on nodes or on both. An edge is
            eligible if neither it nor the node it leads to is later than the root.
        time_window: If given, an edge is eligible only if the later of those two
            times is at most this long before the root's.
        temporal_strategy: :obj:`"uniform"`, or :obj:`"last"` for the latest edges.
        index: A :class:`GraphIndex` of :obj:`data`, or the file that holds one.

    Example:
        >>> import torch
        >>> data = HeteroData(author={"num_nodes": 3}, paper={"num_nodes": 1})
        >>> data["author", "writes", "paper"].edge_index = torch.tensor(
        ...     [[0, 1], [0, 0]])
        >>> sampler = MetaPathSampler(data, ["author-paper-author"])
        >>> sampler.sample([1, 2], seed=0)["author-paper-author"].index.tolist()
        [[[1, 0, 0]], [[-1, -1, -1]]]
    """

    _with_replacement = False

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
        weight_attr: str | None = None,
        time_attr: str | None = None,
        time_window: int | None = None,
        temporal_strategy: Literal["uniform", "last"] = "uniform",
        index: GraphIndex | FilePath | None = None,
    ) -> None:
        super().__init__(data, metapaths, num_threads, pad_to, max_bytes)
        self._max_instances = optional_count("max_instances", max_instances)
        self._contents = Contents(bool(edge_ids), weight_attr, time_attr)
        self._window, self._latest_first = _read_time_options(
            self._contents, time_window, temporal_strategy
        )
        self._is_timed = time_attr is not None
        self._hops = build_prefix_tree(self.metapaths, num_neighbors, revisit)
        used = dict.fromkeys(hop.edge_type for hop in self._hops)
        self._index: Mapping[EdgeType, Csr]
        if index is None:
            threads = usable_threads(self.num_threads)
            self._index = self._contents.build(data, used, threads)
        else:
            index = GraphIndex.cast(index)
            index.check(data, used, self._contents)
            self._index = index
        self._excluder = Excluder(data, [hop.edge_type for hop in self._hops])
        time = graph.read_node_times(data, self.root_type, time_attr)
        self._root_time = None if time is None else torch.tensor(time)
        self._plan = self._make_plan()

    def root_times(self, roots: Tensor, input_time: Any) -> NDArray[np.int64] | None:
        name = self._contents.time_attr
        if input_time is not None:
            if name is None:
                raise ValueError("'input_time' needs a 'time_attr' to compare with")
            return as_times("'input_time'", input_time, len(roots))
        if name is None:
            return None
        if self._root_time is None:
            raise ValueError(
                f"'{self.root_type}' nodes have no '{name}'; set it, or give a sampler "
                f"or loader the time of each root as 'input_time'"
            )
        check_range("'roots'", roots.numpy(), len(self._root_time))
        return self._root_time[roots].numpy()

    def estimate(self, roots: NodeIds | None = None) -> PathDict[Estimate]:
        r"""Estimates what :meth:`sample` would give, in milliseconds whatever its size.

        It counts every edge as eligible and equally likely, so it tends to err high.

        Args:
            roots: Ids or a mask. Defaults to all nodes of the root type.
        """
        ids = select_nodes("'roots'", roots, self.num_nodes[self.root_type]).numpy()
        if self._watch:
            self._watch.check()
        by_key = {hop.key: hop for hop in self._hops}
        cap = min(self._max_instances or math.inf, self.pad_to or math.inf)
        estimates = []
        for path in self.metapaths:
            prefixes = (prefix.edge_types for prefix in path.prefixes())
            hops = [self._bounded(by_key[stream_key(prefix)]) for prefix in prefixes]
            count = round(mean_instances(hops, ids, cap) * len(ids))
            slots = self.pad_to or min(math.prod(bound for _, bound in hops), cap)
            row = 8 * (len(path) * (1 + self._contents.edge_ids) + 1)
            estimates.append(Estimate(count, count * row, len(ids) * int(slots) * row))
        return PathDict(zip(self.metapaths, estimates, strict=True), self._aliases)

    def _columns(self, path: MetaPath) -> tuple[str, ...]:
        return path.node_types

    def _indexes(self) -> Iterable[Csr]:
        return self._index.values()

    def _bounded(self, hop: Hop) -> tuple[Csr, int]:
        csr = self._index[hop.edge_type]
        if self._with_replacement:
            return csr, hop.num_neighbors
        return csr, min(hop.num_neighbors, csr.max_degree)

    def _make_plan(self) -> _C.InstancePlan:
        self._watch = self._index.watch if isinstance(self._index, GraphIndex) else None
        max_rows = self._max_instances or _C.UNBOUNDED
        edge_ids = self._contents.edge_ids
        plan = _C.InstancePlan(self._output_spec(max_rows, edge_ids))
        for hop in self._hops:
            csr, bound = self._bounded(hop)
            plan.add_hop(
                csr if edge_ids else replace(csr, edge_id=None),
                depth=hop.depth,
                num_neighbors=bound,
                key=hop.key,
                banned=hop.banned,
                path=hop.path,
                ends_path=hop.ends_path,
                window=self._window,
                latest_first=self._latest_first and csr.time is not None,
                with_replacement=self._with_replacement,
            )
        return plan

    def _conditions(
        self, roots: Tensor, input_time: Any, exclude: Any, scope: Scope
    ) -> _C.Conditions:
        time = self.root_times(roots, input_time)
        links, crossed = np.empty((2, 0, 0), np.int64), list[int]()
        if exclude is not None:
            links, crossed = self._excluder.read(exclude, scope, len(roots))
        return _C.Conditions(
            np.empty(0, np.int64) if time is None else time, links, crossed
        )


def _read_time_options(
    contents: Contents, window: int | None, strategy: str
) -> tuple[int, bool]:
    """Returns the window and `latest_first` of csrc/plan.h."""
    check_choice("temporal_strategy", strategy, ("uniform", "last"))
    latest_first = strategy == "last"
    if contents.time_attr is None and (window is not None or latest_first):
        raise ValueError("'time_window' and 'temporal_strategy' need a 'time_attr'")
    if contents.weight_attr is not None and latest_first:
        raise ValueError("temporal_strategy='last' leaves 'weight_attr' nothing to do")
    if window is None:
        return -1, latest_first
    return check_int("time_window", window, 0, 2**63 - 1), latest_first
