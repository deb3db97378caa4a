"""The samplers that are timed. Each imports its library only when it is built, as it
runs in an environment that may hold no other.

No peer has metapath instances. Each draws one hop at a time, by the cheapest call that
we found in it, and all share one join in torch.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Draw = Callable[[Tensor], Any]


class Relation(NamedTuple):
    edge_type: tuple[str, str, str]
    edge_index: Tensor
    shape: tuple[int, int]


class Rows(NamedTuple):
    ptr: Tensor
    col: Tensor
    degree: Tensor

    @classmethod
    def of(cls, relation: Relation, sort: Callable[..., Any] = torch.sort) -> "Rows":
        row, col = relation.edge_index
        degree = row.bincount(minlength=relation.shape[0])
        return cls(F.pad(degree.cumsum(0), (1, 0)), col[sort(row)[1]], degree)


class Rival(ABC):
    """Builds an index of the relations of one path."""

    def __init__(self, path: Sequence[Relation]) -> None:
        distinct = {relation.edge_type: relation for relation in path}
        built = {edge_type: self.index(r) for edge_type, r in distinct.items()}
        self.hops = [built[relation.edge_type] for relation in path]

    @abstractmethod
    def index(self, relation: Relation) -> Any: ...

    @abstractmethod
    def sampler(self, hops: int, bound: int) -> Draw:
        """Returns a function from roots to the instances of the first `hops` hops."""


class HopByHop(Rival):
    @abstractmethod
    def draw(self, index: Any, nodes: Tensor, bound: int) -> tuple[Tensor, Tensor]:
        """Returns the place in `nodes` that each drawn edge leaves, and its end."""

    def sampler(self, hops: int, bound: int) -> Draw:
        def sample(roots: Tensor) -> Tensor:
            nodes, parents = [roots], []
            for index in self.hops[:hops]:
                parent, node = self.draw(index, nodes[-1], bound)
                parents.append(parent)
                nodes.append(node.long())
            return _join(nodes, parents)

        return sample


class Torch(HopByHop):
    def index(self, relation: Relation) -> Rows:
        return Rows.of(relation)

    def draw(self, index: Rows, nodes: Tensor, bound: int) -> tuple[Tensor, Tensor]:
        size = index.degree.index_select(0, nodes)
        count = size.clamp(max=bound)
        parent = torch.repeat_interleave(count)
        first = (count.cumsum(0) - count).index_select(0, parent)
        size = size.index_select(0, parent)
        drawn = (torch.rand(len(parent)) * size).long()
        offset = torch.where(size > bound, drawn, torch.arange(len(parent)).sub_(first))
        edge = index.ptr.index_select(0, nodes).index_select(0, parent).add_(offset)
        return parent, index.col.index_select(0, edge)


class PygLib(HopByHop):
    """`dist_neighbor_sample` is twice as fast as `neighbor_sample`, which relabels."""

    def index(self, relation: Relation) -> Rows:
        from pyg_lib.ops import index_sort

        return Rows.of(relation, index_sort)

    def draw(self, index: Rows, nodes: Tensor, bound: int) -> tuple[Tensor, Tensor]:
        found = torch.ops.pyg.dist_neighbor_sample(index.ptr, index.col, nodes, bound)
        count = index.degree.index_select(0, nodes).clamp_(max=bound)
        return torch.repeat_interleave(count), found[0][len(nodes) :]


class TorchSparse(HopByHop):
    def index(self, relation: Relation) -> tuple[Tensor, Tensor]:
        from torch_sparse import SparseTensor

        matrix = SparseTensor.from_edge_index(relation.edge_index, None, relation.shape)
        return matrix.csr()[:2]

    def draw(self, index: Any, nodes: Tensor, bound: int) -> tuple[Tensor, Tensor]:
        ptr, _, _, edge = torch.ops.torch_sparse.sample_adj(*index, nodes, bound, False)
        return torch.repeat_interleave(ptr.diff()), index[1].index_select(0, edge)


class GraphBolt(HopByHop):
    """Calls the C++ method, past the checks of its Python wrapper."""

    def index(self, relation: Relation) -> Any:
        import dgl
        from dgl.graphbolt import fused_csc_sampling_graph

        sizes = dict(zip("uv", relation.shape, strict=True))
        graph = dgl.heterograph({("u", "e", "v"): (*relation.edge_index,)}, sizes)
        ptr, col, _ = graph.adj_tensors("csr")
        return fused_csc_sampling_graph(ptr, col.int())._c_csc_graph

    def draw(self, index: Any, nodes: Tensor, bound: int) -> tuple[Tensor, Tensor]:
        found = self._draw(index, nodes.int(), bound)
        return torch.repeat_interleave(found.indptr.diff()), found.indices

    def _draw(self, index: Any, nodes: Tensor, bound: int) -> Any:
        options = False, False, False, None, None, 0
        return index.sample_neighbors(nodes, None, [bound], *options)


class BareGraphBolt(GraphBolt):
    """Returns the last nodes alone."""

    def sampler(self, hops: int, bound: int) -> Draw:
        def sample(roots: Tensor) -> Tensor:
            nodes = roots.int()
            for index in self.hops[:hops]:
                nodes = self._draw(index, nodes, bound).indices
            return nodes

        return sample


class PythonBfs(Rival):
    def index(self, relation: Relation) -> list[list[int]]:
        rows = Rows.of(relation)
        ptr, col = rows.ptr.tolist(), rows.col.tolist()
        return [col[ptr[i] : ptr[i + 1]] for i in range(relation.shape[0])]

    def sampler(self, hops: int, bound: int) -> Draw:
        def choose(row: list[int]) -> list[int]:
            return row if len(row) <= bound else random.sample(row, bound)

        def sample(roots: Tensor) -> Tensor:
            trees: list[list[tuple[int, ...]]] = [[(root,)] for root in roots.tolist()]
            for rows in self.hops[:hops]:
                trees = [
                    [(*row, node) for row in tree for node in choose(rows[row[-1]])]
                    for tree in trees
                ]
            slots, padding = max(map(len, trees)), [(-1,) * (hops + 1)]
            padded = [tree + padding * (slots - len(tree)) for tree in trees]
            return torch.tensor(padded, dtype=torch.int64).view(
                len(roots), slots, hops + 1
            )

        return sample


class Ours(Rival):
    """Allows revisits, as all peers do, so that the tensors are alike."""

    revisit = True

    def __init__(self, path: Sequence[Relation]) -> None:
        from torch_geometric.data import HeteroData

        from pyg_metapath import GraphIndex

        self.data, self.hops = HeteroData(), [relation.edge_type for relation in path]
        for edge_type, edge_index, shape in path:
            self.data[edge_type].edge_index = edge_index
            for node_type, size in zip(edge_type[::2], shape, strict=True):
                self.data[node_type].num_nodes = size
        self.shared = GraphIndex(self.data, [self.hops])

    def index(self, relation: Relation) -> Any:
        return self.shared[relation.edge_type]

    def sampler(self, hops: int, bound: int) -> Draw:
        from pyg_metapath import MetaPath, MetaPathSampler

        path = MetaPath(self.hops[:hops])
        sampler = MetaPathSampler(
            self.data, [path], bound, self.revisit, index=self.shared
        )
        seeds = iter(range(2**63))
        return lambda roots: sampler.sample(roots, next(seeds))[path].index


class OursWithoutRevisits(Ours):
    revisit = False


def _join(nodes: list[Tensor], parents: list[Tensor]) -> Tensor:
    """Follows each last node back to its root, and pads the rows."""
    columns, at = [nodes[-1]], parents[-1]
    for node, parent in zip(nodes[-2:0:-1], parents[-2::-1], strict=True):
        columns.append(node.index_select(0, at))
        at = parent.index_select(0, at)
    columns.append(nodes[0].index_select(0, at))
    num_roots = len(nodes[0])
    count = at.bincount(minlength=num_roots)
    num_slots = int(count.max())
    shift = torch.arange(num_roots) * num_slots - (count.cumsum(0) - count)
    slot = shift.index_select(0, at).add_(torch.arange(len(at)))
    out = at.new_full((num_roots * num_slots, len(nodes)), -1)
    out.index_copy_(0, slot, torch.stack(columns[::-1], dim=1))
    return out.view(num_roots, num_slots, len(nodes))
