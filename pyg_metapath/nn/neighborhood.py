"""The edges from a path's end nodes to their roots, and HAHE's attention on them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import softmax

from pyg_metapath.instances import Instances
from pyg_metapath.nn.precision import widen
from pyg_metapath.ops.attention import EPSILON, attention


class Neighborhood(NamedTuple):
    """Root `i` hears `source[ptr[i]:ptr[i + 1]]`, first of all itself.

    `kept` is false where an end node is the root again. Such an edge weighs nothing;
    removing it would make a GPU wait.
    """

    source: Tensor
    target: Tensor
    ptr: Tensor
    kept: Tensor

    @classmethod
    def of(cls, found: Instances) -> "Neighborhood":
        if torch.compiler.is_compiling():
            return cls._padded(found)
        ends, device = found.packed[:, -1], found.ptr.device
        size = found.num_instances + found.num_roots
        ptr = found.ptr + torch.arange(found.num_roots + 1, device=device)
        slot = torch.arange(1, found.num_instances + 1, device=device).add_(found.batch)
        source = ends.new_empty(size).index_copy_(0, ptr[:-1], found.roots)
        source.index_copy_(0, slot, ends)
        target = torch.repeat_interleave(found.count + 1, output_size=size)
        # A repeated root has several ids in a batch, so compare the graph's.
        node = found.graph_ids(source)
        kept = node != node.index_select(0, ptr[:-1]).index_select(0, target)
        return cls(source, target, ptr, kept.index_fill_(0, ptr[:-1], True))

    @classmethod
    def _padded(cls, found: Instances) -> "Neighborhood":
        """Gives each root K + 1 edges, so that no shape depends on the sample."""
        roots, ends = found.roots.unsqueeze(1), found.index[:, :, -1]
        source = torch.cat([roots, ends.where(ends >= 0, roots)], dim=1)
        node = found.graph_ids(source.view(-1)).view_as(source)
        kept = F.pad(node[:, 1:] != node[:, :1], (1, 0), value=True)
        rank = torch.arange(found.num_roots + 1, device=source.device)
        target = rank[:-1].unsqueeze(1).expand_as(source)
        return cls(
            source.view(-1), target.flatten(), rank * source.size(1), kept.view(-1)
        )

    @property
    def roots(self) -> Tensor:
        return self.source.index_select(0, self.ptr[:-1])

    def weights(self, root: Tensor, node: Tensor) -> Tensor:
        """Returns Eq. 1, given the rows at the two ends of each edge."""
        scores = cosine(root, node).masked_fill(~self.kept, -torch.inf)
        return softmax(scores, self.target, num_nodes=self.ptr.size(0) - 1)

    def attend(self, nodes: Tensor, roots: Tensor) -> Tensor:
        """Sums `weights` times `nodes[source]` for each root, in one fused pass."""
        return attention(nodes, roots, self.ptr, self.source, self.kept)[0]


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """Compares along the last dimension, in at least single precision. A zero vector
    has cosine zero, and no gradient."""
    wide_a, wide_b = widen(a), widen(b)
    product = (wide_a * wide_b).sum(dim=-1)
    return (product * _inverse_length(wide_a) * _inverse_length(wide_b)).to(a.dtype)


def _inverse_length(x: Tensor) -> Tensor:
    squared = x.square().sum(dim=-1)
    return (squared + EPSILON).rsqrt() * (squared > 0)
