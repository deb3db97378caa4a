"""HAHE's attention over the neighbours along each metapath."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear, Module
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from pyg_metapath.checks import check_int, check_rate
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    distinct_paths,
)
from pyg_metapath.nn.compact import can_compact, compact
from pyg_metapath.nn.dropout import dropout
from pyg_metapath.nn.lookup import features_of, instances_of
from pyg_metapath.nn.module_list import ListOf
from pyg_metapath.nn.neighborhood import Neighborhood
from pyg_metapath.nn.precision import widen
from pyg_metapath.nn.structure import StructuralFeatures
from pyg_metapath.ops.backend import can_fuse
from pyg_metapath.path_dict import PathDict


class NeighborAttention(NamedTuple):
    r"""Whom each root attends to along one path. Column 0 is the root itself.

    Attributes:
        index: The graph's node ids, :obj:`[num_roots, K + 1]`; :obj:`-1` if unused.
        weight: :math:`\alpha_{ij}`, of the same shape. Each row sums to one.
    """

    index: Tensor  # type: ignore[assignment]
    weight: Tensor


class HAHEConv(MessagePassing):
    r"""The path instance attention layer of "HAHE: Hierarchical Attentive
    Heterogeneous Information Network Embedding" (Zhou et al., 2019).

    .. math::
        \alpha_{ij} = \mathrm{softmax}_j \cos(z_i, z_j), \qquad
        h_i = W_C \left[ \tanh \sum_j \alpha_{ij} z_j \,\|\, z_i \right]

    Each path has weights of its own. In the paper :math:`z_i = W_f A_i`; here it is
    the sum of that and a projection of the node's features, if both are given.
    :math:`j` ranges over the last node of each row that was sampled for :math:`i`,
    and over :math:`i` itself exactly once.

    Args:
        in_channels: The width of the root type's features, or :obj:`None`.
        out_channels: The width of :math:`z` and of the output.
        metapaths: Paths that return to one root type, as :class:`MetaPath` or triples.
        structure: The structural features of each path, if any.
        dropout: Applied to the node features and to the input of :math:`W_C`.
    """

    SUPPORTS_FUSED_EDGE_INDEX = True

    def __init__(
        self,
        in_channels: int | None,
        out_channels: int,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        *,
        structure: Sequence[StructuralFeatures] | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(aggr="sum")
        self.metapaths = distinct_paths(metapaths)
        self.root_type = check_returning(self.metapaths)
        if in_channels is not None:
            check_int("in_channels", in_channels, 1)
        elif structure is None:
            raise ValueError("HAHE needs node features, structural features or both")
        if structure is not None and len(structure) != len(self.metapaths):
            raise ValueError(
                f"'structure' needs one module for each of the {len(self.metapaths)} "
                f"metapaths (got {len(structure)})"
            )
        self.in_channels = in_channels
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.dropout = check_rate("dropout", dropout)
        self.branches = ListOf[_Branch](
            _Branch(in_channels, out_channels, structure[i] if structure else None)
            for i in range(len(self.metapaths))
        )

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for branch in self.branches:
            branch.reset_parameters()

    def forward(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns :math:`h_i` of each path, :obj:`[num_roots, num_paths, channels]`.

        Args:
            x_dict: The features of the nodes that :obj:`instances` number.
            instances: From an :class:`EndNodeSampler`, or ordinary instances. With
                those, a node counts once for each instance that ends at it.
        """
        out = []
        for path, branch in zip(self.metapaths, self.branches, strict=True):
            found = instances_of(instances, path)
            edges = Neighborhood.of(found)
            z, edges = self._project(branch, x_dict, found, edges)
            z = widen(z)
            z_root = z.index_select(0, edges.roots)
            edge_index = torch.stack([edges.source, edges.target])
            size = z.size(0), z_root.size(0)
            if can_fuse(z):  # A sorted EdgeIndex selects the fused route.
                edge_index = EdgeIndex(edge_index, sparse_size=size, sort_order="col")
            # propagate_type: (z: tuple[Tensor, Tensor], edges: Neighborhood)
            heard = self.propagate(edge_index, z=(z, z_root), edges=edges, size=size)
            both = torch.cat([heard.tanh(), z_root], dim=1).to(branch.lin_out.weight)
            out.append(branch.lin_out(dropout(both, self.dropout, self.training)))
        return torch.stack(out, dim=1)

    def message(self, z_i: Tensor, z_j: Tensor, edges: Neighborhood) -> Tensor:
        return edges.weights(z_i, z_j).unsqueeze(1) * z_j

    def message_and_aggregate(
        self, edge_index: Tensor, z: tuple[Tensor, Tensor], edges: Neighborhood
    ) -> Tensor:
        return edges.attend(*z)

    def keep(self, positions: Sequence[int]) -> None:
        r"""Drops all paths but those at :obj:`positions` in :attr:`metapaths`."""
        self.metapaths = tuple(self.metapaths[i] for i in positions)
        self.branches = ListOf(self.branches[i] for i in positions)

    def attention(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> PathDict[NeighborAttention]:
        r"""Returns each root's attention over its neighbours, for each path."""
        out = {}
        for path, branch in zip(self.metapaths, self.branches, strict=True):
            found = instances_of(instances, path)
            edges = Neighborhood.of(found)
            node = found.graph_ids(edges.source).masked_fill(~edges.kept, -1)
            z, edges = self._project(branch, x_dict, found, edges)
            alpha = edges.weights(z[edges.roots][edges.target], z[edges.source])
            slot = torch.arange(len(node), device=node.device) - edges.ptr[edges.target]
            shape, place = (found.num_roots, found.num_slots + 1), (edges.target, slot)
            out[path] = NeighborAttention(
                node.new_full(shape, -1).index_put_(place, node),
                alpha.new_zeros(shape).index_put_(place, alpha),
            )
        return PathDict(out.items())

    def _project(
        self,
        branch: "_Branch",
        x_dict: Mapping[str, Tensor],
        found: Instances,
        edges: Neighborhood,
    ) -> tuple[Tensor, Neighborhood]:
        """Returns z for the nodes in use, and the edges with their rows in it."""
        size = found.column_size(0)
        if is_compact := can_compact(edges.source):
            nodes, source = compact(edges.source, size)
            edges = edges._replace(source=source)
        else:
            nodes = torch.arange(size, device=edges.source.device)
        terms = []
        if branch.structure is not None:
            if found.restricted:
                raise ValueError(
                    "Structural features count walks in the whole graph, so they would "
                    "show what times or excluded links hide; use structure=None"
                )
            terms.append(branch.structure(found.graph_ids(nodes)))
        if branch.lin_in is not None:
            x = features_of(x_dict, self.root_type, size, branch.lin_in.in_features)
            x = x if x.layout == torch.strided else x.to_sparse_coo()
            x = (x.index_select(0, nodes) if is_compact else x).to_dense()
            terms.append(branch.lin_in(dropout(x, self.dropout, self.training)))
        return sum(terms[1:], terms[0]), edges

    def __repr__(self) -> str:
        return (
            f"HAHEConv({self.in_channels}, {self.out_channels}, "
            f"num_metapaths={len(self.metapaths)})"
        )


class _Branch(Module):
    """The weights of one path."""

    def __init__(
        self,
        in_channels: int | None,
        channels: int,
        structure: StructuralFeatures | None,
    ) -> None:
        super().__init__()
        self.structure = structure
        self.lin_in = Linear(in_channels, channels, bias=False) if in_channels else None
        self.lin_out = Linear(2 * channels, channels, bias=False)  # W_C

    def reset_parameters(self) -> None:
        for module in (self.structure, self.lin_in, self.lin_out):
            if module is not None:
                module.reset_parameters()


def check_returning(metapaths: Sequence[MetaPath]) -> str:
    """Returns the root type, at which all of the paths must also end."""
    root_type = common_root_type(metapaths)
    for path in metapaths:
        if path.node_types[-1] != root_type:
            raise ValueError(
                f"HAHE compares a root with its end nodes, so '{path}' must return "
                f"to '{root_type}'"
            )
    return root_type
