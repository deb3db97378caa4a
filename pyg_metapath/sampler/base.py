"""What all samplers share: their options, their errors and their result."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.dlpack import from_dlpack, to_dlpack
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.arrays import NodeIds, as_id_tensor
from pyg_metapath.checks import check_int, check_seed, draw_seed
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr, move_to_shared_memory
from pyg_metapath.index.file import Watch
from pyg_metapath.index.shared import is_spawning
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    list_metapaths,
)
from pyg_metapath.path_dict import make_aliases
from pyg_metapath.sampler.exclusion import Links, Scope
from pyg_metapath.threads import usable_threads


class Sampler(ABC):
    """A subclass builds its index, and then sets `_plan` from `_make_plan`."""

    _plan: _C.InstancePlan | _C.EndPlan
    _is_timed = False
    _watch: Watch | None = None  # Over the file that holds the index.

    def __init__(
        self,
        data: HeteroData,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        num_threads: int | None,
        pad_to: int | None,
        max_bytes: int,
    ) -> None:
        given = list_metapaths(metapaths)
        resolved = [MetaPath.parse(path, data) for path in given]
        self.metapaths = tuple(dict.fromkeys(resolved))
        self.root_type = common_root_type(resolved)
        types = dict.fromkeys(t for path in resolved for t in self._columns(path))
        self.num_nodes = {t: graph.count_nodes(data, t) for t in types}
        self._shapes = [
            (path, own, tuple(self.num_nodes[t] for t in own))
            for path, own in zip(
                self.metapaths, map(self._columns, self.metapaths), strict=True
            )
        ]
        self.num_threads = optional_count("num_threads", num_threads)
        self._aliases = make_aliases(given, resolved)
        self.pad_to = optional_count("pad_to", pad_to)
        self._max_bytes = check_int("max_bytes", max_bytes, 1)

    @abstractmethod
    def _columns(self, path: MetaPath) -> tuple[str, ...]:
        """Returns the node type of each column of the path's rows."""

    @abstractmethod
    def _make_plan(self) -> _C.InstancePlan | _C.EndPlan: ...

    @abstractmethod
    def _indexes(self) -> Iterable[Csr]: ...

    @abstractmethod
    def _conditions(
        self, roots: Tensor, input_time: Any, exclude: Any, scope: Scope
    ) -> _C.Conditions: ...

    def _output_spec(self, max_rows: int, edge_ids: bool) -> _C.OutputSpec:
        number = {node_type: i for i, node_type in enumerate(self.num_nodes)}
        return _C.OutputSpec(
            paths=[[number[t] for t in self._columns(p)] for p in self.metapaths],
            num_nodes=list(self.num_nodes.values()),
            max_instances=min(max_rows, self.pad_to or _C.UNBOUNDED),
            min_slots=self.pad_to or 0,
            edge_ids=edge_ids,
            max_bytes=self._max_bytes,
        )

    def sample(
        self,
        roots: NodeIds,
        seed: int | None = None,
        *,
        padded: bool = True,
        relabel: bool = False,
        input_time: NodeIds | None = None,
        exclude: Links | None = None,
        exclude_scope: Scope = "pair",
    ) -> InstanceDict:
        r"""Draws the rows of each metapath for :obj:`roots`.

        Args:
            roots: Node ids, of shape :obj:`[num_roots]`. They may repeat.
            seed: Fixes the instances of each root, whatever the other roots, the
                other paths and the threads. By default it is drawn from torch's
                generator.
            padded: Whether to write :attr:`Instances.index` or
                :attr:`Instances.packed`. The other is built on first use.
            relabel: Whether to number the sampled nodes of each type from zero,
                roots first. :attr:`Instances.n_id` then maps back.
            input_time: The time of each root, if the sampler has a :obj:`time_attr`.
                Defaults to the root's own.
            exclude: Links that no instance may cross, as an edge type and an index
                of shape :obj:`[2, num_roots]`, or :obj:`[2, num_roots, m]` for
                several each. They use up none of λ.
            exclude_scope: :obj:`"pair"` hides from a root its own links, and
                :obj:`"batch"` all of them, of which there may be any number.

        Returns:
            The instances of each metapath, in the order given, on the CPU.
        """
        ids = as_id_tensor("'roots'", roots)
        if self._watch:
            self._watch.check()
        conditions = None
        if self._is_timed or input_time is not None or exclude is not None:
            conditions = self._conditions(ids, input_time, exclude, exclude_scope)
        seed = draw_seed() if seed is None else check_seed(seed)
        try:
            root_ids, paths, n_ids = self._plan.sample(
                to_dlpack(ids),
                conditions,
                seed,
                padded,
                relabel,
                usable_threads(self.num_threads),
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
                f"({self._max_bytes:,}). Use fewer roots, lower 'num_neighbors' or "
                f"raise 'max_bytes'"
            ) from None

        roots = torch.arange(len(ids)) if relabel else from_dlpack(root_ids)
        if relabel:
            local = dict(zip(self.num_nodes, map(from_dlpack, n_ids), strict=True))
        found, n_id = [], None
        for i, (nodes, edges, ptr, num_slots, total) in enumerate(paths):
            path, types, sizes = self._shapes[i]
            if relabel:
                n_id = tuple(map(local.__getitem__, types))
                sizes = tuple(map(Tensor.numel, n_id))
            instances = Instances(
                from_dlpack(nodes),
                edges and from_dlpack(edges),
                roots,
                from_dlpack(ptr),
                num_slots,
                total,
                types,
                sizes,
                n_id,
                self.pad_to is not None,
                conditions is not None,
                self._max_bytes,
            )
            found.append((path, instances))
        return InstanceDict(found, self._aliases)

    def coverage(self, roots: Tensor, seed: int) -> dict[MetaPath, float]:
        r"""Returns, for each metapath, the share of :obj:`roots` that draw a row."""
        covered = dict.fromkeys(self.metapaths, 0)
        for part in in_parts(partial(self.sample, seed=seed, padded=False), roots, 512):
            for path, found in part.items():
                covered[path] += int(found.count.count_nonzero())
        return {path: count / max(len(roots), 1) for path, count in covered.items()}

    @abstractmethod
    def root_times(self, roots: Tensor, input_time: Any) -> NDArray[np.int64] | None:
        r"""Returns the time of each root, or :obj:`None` without a :obj:`time_attr`."""

    def share_memory_(self) -> None:
        r"""Moves the index to shared memory, as passing it to a new process does."""
        move_to_shared_memory(self._indexes())
        self._plan = self._make_plan()

    def __getstate__(self) -> dict[str, Any]:
        if is_spawning():
            self.share_memory_()
        return {
            key: value
            for key, value in vars(self).items()
            if key not in ("_plan", "_watch")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan = self._make_plan()

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}('{self.root_type}', {len(self.metapaths)} metapaths)"


def in_parts[T](work: Callable[[Tensor], T], roots: Tensor, size: int) -> Iterator[T]:
    """Yields `work` of `size` roots at a time, or of fewer where they would pass a
    sampler's `max_bytes` together."""
    parts = [*roots.split(size)][::-1]
    while parts:
        part = parts.pop()
        try:
            done = work(part)
        except MemoryError:
            if len(part) <= 1:
                raise
            parts += part.tensor_split(2)[::-1]
        else:
            yield done


def optional_count(name: str, value: int | None) -> int | None:
    return None if value is None else check_int(name, value, 1, _C.UNBOUNDED)


def check_bound(num_neighbors: Any) -> int:
    bound = check_int("num_neighbors", num_neighbors, -1)
    return _C.UNBOUNDED if bound == -1 else min(bound, _C.UNBOUNDED)


def stream_key(hops: tuple[EdgeType, ...]) -> int:
    """Names a random stream. Unlike `hash`, it is the same in every process."""
    digest = hashlib.blake2b(json.dumps(hops).encode(), digest_size=8).digest()
    return int.from_bytes(digest)
