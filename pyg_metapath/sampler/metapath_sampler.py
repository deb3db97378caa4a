"""The public face of the compiled sampler."""

from collections.abc import Iterable
from typing import Any

import torch
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.checks import NodeIds, as_id_vector, check_int, check_seed, draw_seed
from pyg_metapath.instance_dict import InstanceDict, make_aliases
from pyg_metapath.instances import DEFAULT_MAX_BYTES, Instances
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    list_metapaths,
    node_types_of,
)
from pyg_metapath.sampler.csr import build_csr
from pyg_metapath.sampler.prefix_tree import NumNeighbors, build_prefix_tree
from pyg_metapath.sampler.threads import usable_threads


class MetaPathSampler:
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
        given = list_metapaths(metapaths)
        resolved = [MetaPath.parse(path, data) for path in given]
        self.metapaths = tuple(dict.fromkeys(resolved))
        self.root_type = common_root_type(resolved)
        self.num_nodes = {
            t: graph.count_nodes(data, t) for t in node_types_of(resolved)
        }
        self.num_threads = _optional_count("num_threads", num_threads)
        self._aliases = make_aliases(given, resolved)
        self._max_instances = _optional_count("max_instances", max_instances)
        self._pad_to = _optional_count("pad_to", pad_to)
        self._edge_ids = bool(edge_ids)
        self._max_bytes = check_int("max_bytes", max_bytes, 1)
        self._hops = build_prefix_tree(self.metapaths, num_neighbors, revisit)
        self._index = {
            hop: build_csr(data, hop, self._edge_ids, usable_threads(self.num_threads))
            for hop in dict.fromkeys(hop.edge_type for hop in self._hops)
        }
        self._plan = self._make_plan()

    def sample(
        self,
        roots: NodeIds,
        seed: int | None = None,
        *,
        padded: bool = True,
        relabel: bool = False,
    ) -> InstanceDict:
        r"""Draws the instances of each metapath that start at :obj:`roots`.

        Args:
            roots: Node ids, of shape :obj:`[num_roots]`. They may repeat.
            seed: Fixes the instances of each root, whatever the other roots, the
                other paths and the threads. By default it is drawn from torch's
                generator.
            padded: Whether to write :attr:`Instances.index` or
                :attr:`Instances.packed`. The other is built on first use.
            relabel: Whether to number the sampled nodes of each type from zero,
                roots first. :attr:`Instances.n_id` then maps back.

        Returns:
            The instances of each metapath, in the order given, on the CPU.
        """
        ids = as_id_vector("'roots'", roots)
        seed = draw_seed() if seed is None else check_seed(seed)
        try:
            root_ids, paths, n_ids = self._plan.sample(
                ids, seed, padded, relabel, usable_threads(self.num_threads)
            )
        except IndexError as error:
            raise IndexError(
                f"'roots' must be ids of '{self.root_type}' nodes: {error}"
            ) from None
        except _C.OverBudget as error:
            path, needed = error.args
            raise MemoryError(
                f"Sampling {len(ids):,} roots needs at least {needed:,.0f} bytes on "
                f"reaching '{self.metapaths[path]}', more than 'max_bytes' "
                f"({self._max_bytes:,}). Use fewer roots, lower 'num_neighbors', set "
                f"'max_instances' or raise 'max_bytes'"
            ) from None

        roots = torch.arange(len(ids)) if relabel else torch.from_numpy(root_ids)
        n_id = dict(zip(self.num_nodes, map(torch.from_numpy, n_ids), strict=relabel))
        sizes = {t: len(ids) for t, ids in n_id.items()} if relabel else self.num_nodes
        found = InstanceDict(aliases=self._aliases)
        for path, (nodes, edges, ptr, num_slots, total) in zip(
            self.metapaths, paths, strict=True
        ):
            found[path] = Instances(
                torch.from_numpy(nodes),
                None if edges is None else torch.from_numpy(edges),
                roots,
                torch.from_numpy(ptr),
                num_slots,
                total,
                tuple(sizes[t] for t in path.node_types),
                tuple(n_id[t] for t in path.node_types) if relabel else None,
                self._max_bytes,
            )
        return found

    def _make_plan(self) -> _C.Plan:
        number = {node_type: i for i, node_type in enumerate(self.num_nodes)}
        plan = _C.Plan(
            paths=[[number[t] for t in path.node_types] for path in self.metapaths],
            num_nodes=list(self.num_nodes.values()),
            max_instances=min(
                self._max_instances or _C.UNBOUNDED, self._pad_to or _C.UNBOUNDED
            ),
            min_slots=self._pad_to or 0,
            edge_ids=self._edge_ids,
            max_bytes=self._max_bytes,
        )
        for hop in self._hops:
            csr = self._index[hop.edge_type]
            plan.add_hop(
                csr.rowptr,
                csr.col,
                csr.edge_id,
                depth=hop.depth,
                num_neighbors=min(hop.num_neighbors, csr.max_degree),
                key=hop.key,
                banned=hop.banned,
                path=hop.path,
                ends_path=hop.ends_path,
            )
        return plan

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_plan"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan = self._make_plan()

    def __repr__(self) -> str:
        return f"MetaPathSampler('{self.root_type}', {len(self.metapaths)} metapaths)"


def _optional_count(name: str, value: int | None) -> int | None:
    return None if value is None else check_int(name, value, 1, _C.UNBOUNDED)
