"""Adds an edge type for each metapath to a whole graph."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import matmul
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.data.datapipes import functional_transform
from torch_geometric.transforms import BaseTransform
from torch_geometric.transforms.add_metapaths import postprocess

from pyg_metapath import graph
from pyg_metapath.checks import check_seed, draw_seed
from pyg_metapath.index.csr import build_csr
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath, MetaPathLike, list_metapaths
from pyg_metapath.sampler import EndNodeSampler, MetaPathSampler, Sampler
from pyg_metapath.sampler.base import in_parts, optional_count
from pyg_metapath.sampler.walk_sampler import WalkSampler
from pyg_metapath.threads import usable_threads

_ROWS_PER_PASS = 2**18
_ROOTS_PER_PRODUCT = 2**12


@functional_transform("add_sampled_metapaths")
class AddSampledMetaPaths(BaseTransform):
    r"""Stands in for :class:`~torch_geometric.transforms.AddMetaPaths` and
    :class:`~torch_geometric.transforms.AddRandomMetaPaths`.

    Like them, it adds the edge type :obj:`(first type, "metapath_j", last type)` for
    path :obj:`j`, and :obj:`metapath_dict`. Unlike them, it bounds the edges of each
    first node, and works on a few nodes at a time. The edges are sorted and distinct.

    Args:
        metapaths: Paths from any types, in any form.
        drop_orig_edge_types: As for PyG's transforms.
        keep_same_node_type: Likewise.
        drop_unconnected_node_types: Likewise.
        max_sample: Each first node gets this many of its distinct ends, drawn
            uniformly, or all of them if they are fewer or this is :obj:`None`.
        weighted: Whether to add :obj:`edge_weight`: the number of instances behind
            each edge or, where relations have an :obj:`edge_weight`, the sum of their
            products. :obj:`max_sample` then bounds the instances, at each hop and in
            all, and the weights count only those that were drawn.
        walks_per_node: If given, it replaces :obj:`max_sample`: the instances are so
            many random walks from each first node. That is faster, and favours the
            ends that are easy to reach. One number, or one for each path.
        seed: Fixes the result. By default each call draws one from torch.
    """

    def __init__(
        self,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        drop_orig_edge_types: bool = False,
        keep_same_node_type: bool = False,
        drop_unconnected_node_types: bool = False,
        max_sample: int | None = 10,
        weighted: bool = False,
        *,
        walks_per_node: int | Sequence[int] | None = None,
        seed: int | None = None,
    ) -> None:
        self.metapaths = list_metapaths(metapaths)
        self.drop_orig_edge_types = drop_orig_edge_types
        self.keep_same_node_type = keep_same_node_type
        self.drop_unconnected_node_types = drop_unconnected_node_types
        self.max_sample = optional_count("max_sample", max_sample)
        self.weighted = weighted
        walks: Sequence[int | None] = (
            walks_per_node
            if isinstance(walks_per_node, Sequence)
            else [walks_per_node] * len(self.metapaths)
        )
        if len(walks) != len(self.metapaths):
            raise ValueError("'walks_per_node' needs one entry for each metapath")
        self.walks_per_node = [optional_count("walks_per_node", n) for n in walks]
        self.seed = None if seed is None else check_seed(seed)

    def forward(self, data: HeteroData) -> HeteroData:
        paths = [MetaPath.parse(path, data) for path in self.metapaths]
        seed = draw_seed() if self.seed is None else self.seed
        added = [
            self._draw(data, path, walks, seed)
            for path, walks in zip(paths, self.walks_per_node, strict=True)
        ]

        edge_types, data.metapath_dict = data.edge_types, {}
        for j, (path, attributes) in enumerate(zip(paths, added, strict=True)):
            edge_type = path.node_types[0], f"metapath_{j}", path.node_types[-1]
            like = data[graph.stored_type(data, path.edge_types[0])].get("edge_index")
            device = like.device if isinstance(like, Tensor) else None
            data[edge_type].clear()  # Of an earlier call's attributes.
            data[edge_type].update({k: v.to(device) for k, v in attributes.items()})
            data.metapath_dict[edge_type] = list(path.edge_types)
        postprocess(
            data,
            [
                edge_type
                for edge_type in edge_types
                if edge_type not in data.metapath_dict
            ],
            self.drop_orig_edge_types,
            self.keep_same_node_type,
            self.drop_unconnected_node_types,
        )
        return data

    def _draw(
        self, data: HeteroData, path: MetaPath, walks: int | None, seed: int
    ) -> dict[str, Tensor]:
        """Returns the attributes of a path's edge type."""
        name = "edge_weight" if self.weighted else None
        weights = [graph.read_weights(data, hop, name) for hop in path.edge_types]
        if self.weighted and walks is None and self.max_sample is None:
            return _join(_multiply(data, path, weights))
        sampler = self._sampler(data, path, walks, any(w is not None for w in weights))

        def draw_part(roots: Tensor) -> _Merged:
            found = sampler.sample(roots, seed, padded=False)[path]
            return _merge(found, _weigh(found, weights) if self.weighted else None)

        roots = torch.arange(sampler.num_nodes[sampler.root_type])
        size = max(1, _ROWS_PER_PASS // (walks or self.max_sample or 1024))
        return _join(list(in_parts(draw_part, roots, size)))

    def _sampler(
        self, data: HeteroData, path: MetaPath, walks: int | None, edge_ids: bool
    ) -> Sampler:
        if walks is not None:
            return WalkSampler(data, path, walks, edge_ids)
        bound = self.max_sample or -1
        if not self.weighted:
            return EndNodeSampler(data, [path], bound)
        return MetaPathSampler(
            data, [path], bound, True, max_instances=self.max_sample, edge_ids=edge_ids
        )

    def __repr__(self) -> str:
        return f"AddSampledMetaPaths({len(self.metapaths)} metapaths)"


class _Merged(NamedTuple):
    key: NDArray[np.int64]  # The first node times 2^32, plus the last.
    weight: NDArray[Any] | None


def _multiply(data: HeteroData, path: MetaPath, weights: list[Any]) -> list[_Merged]:
    """Sums over all instances by sparse products, without listing them."""
    factors = []
    for hop, weight in zip(path.edge_types, weights, strict=True):
        csr = build_csr(data, hop, True, usable_threads(None))
        values = np.ones(len(csr.col)) if weight is None else weight[csr.edge_id]
        factors.append(csr.to_scipy(graph.count_nodes(data, hop[2]), values))
    parts = []
    for start in range(0, max(factors[0].shape[0], 1), _ROOTS_PER_PRODUCT):
        rows = reduce(
            matmul, factors[1:], factors[0][start : start + _ROOTS_PER_PRODUCT]
        )
        rows.sum_duplicates()  # Sorts, too.
        entries = rows.tocoo()
        key = (entries.row.astype(np.int64) + start) << 32 | entries.col
        parts.append(_Merged(key, entries.data))
    return parts


def _weigh(found: Instances, weights: list[Any]) -> NDArray[np.float64]:
    product = np.ones(found.num_instances)
    for hop, weight in enumerate(weights):
        if weight is not None and found.packed_edge_id is not None:
            product *= weight[found.packed_edge_id[:, hop].numpy()]
    return product


def _merge(found: Instances, weight: NDArray[np.float64] | None) -> _Merged:
    rows = found.packed.numpy()
    key = rows[:, 0] << 32
    key |= rows[:, -1]
    if weight is not None:
        key, place = np.unique(key, return_inverse=True)
        return _Merged(key, np.bincount(place, weight))
    key.sort()
    return _Merged(key[np.diff(key, prepend=-1) != 0], None)


def _join(parts: list[_Merged]) -> dict[str, Tensor]:
    index = np.empty((2, sum(len(part.key) for part in parts)), np.int64)
    out = {"edge_index": torch.from_numpy(index)}
    if weights := [part.weight for part in parts if part.weight is not None]:
        out["edge_weight"] = torch.from_numpy(np.concatenate(weights, dtype=np.float32))
    end = index.shape[1]
    while parts:  # Frees each as the output fills.
        key = parts.pop().key
        first, last = index[:, end - len(key) : end]
        np.right_shift(key, 32, out=first)
        np.bitwise_and(key, 2**32 - 1, out=last)
        end -= len(key)
    return out
