"""The baseline: HAHE the way its authors compute it.

Each path has a dense N x N matrix of features and a Python set of neighbours for each
node. A step samples from the sets, projects the rows of the nodes that it met, and
attends through a dense mask.
"""

import random

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, ModuleList, Parameter
from torch_geometric.data import HeteroData

from pyg_metapath import MetaPath


class DenseHAHE(Module):
    def __init__(
        self, data: HeteroData, paths: list[MetaPath], num_classes: int
    ) -> None:
        super().__init__()
        self.branches = ModuleList(_Branch(_count_walks(data, path)) for path in paths)
        num_nodes = data[paths[0].node_types[0]].num_nodes
        self.preference = Parameter(torch.randn(num_nodes, 64))
        self.key = Linear(128, 64)
        self.classifier = Linear(128, num_classes)

    def forward(self, roots: Tensor) -> Tensor:
        paths = torch.stack([branch(roots.tolist()) for branch in self.branches], dim=1)
        preference = self.preference[roots].unsqueeze(1)
        gamma = F.cosine_similarity(self.key(paths).tanh(), preference, dim=2).softmax(
            1
        )
        return self.classifier((gamma.unsqueeze(2) * paths).sum(dim=1))


class _Branch(Module):
    def __init__(self, counts: Tensor) -> None:
        super().__init__()
        self.features = F.normalize(counts)
        # Listed in advance, which `random.sample` on a set would do in every step.
        self.neighbors = [row.nonzero().view(-1).tolist() for row in counts]
        self.project = Linear(len(counts), 128, bias=False)
        self.combine = Linear(256, 128, bias=False)

    def forward(self, roots: list[int]) -> Tensor:
        drawn = []
        for root in roots:
            own = self.neighbors[root]
            drawn.append({root, *(random.sample(own, 100) if len(own) > 100 else own)})
        nodes = list(set().union(*drawn))
        column = {node: j for j, node in enumerate(nodes)}
        mask = torch.zeros(len(roots), len(nodes))
        rows = [i for i, own in enumerate(drawn) for _ in own]
        mask[rows, [column[node] for own in drawn for node in own]] = 1

        z = self.project(self.features[nodes])
        z_root = z[[column[root] for root in roots]]
        alpha = (F.normalize(z_root) @ F.normalize(z).T).exp() * mask
        heard = (alpha / alpha.sum(dim=1, keepdim=True)) @ z
        return self.combine(torch.cat([heard.tanh(), z_root], dim=1))


def _count_walks(data: HeteroData, path: MetaPath) -> Tensor:
    counts = torch.eye(data[path.node_types[0]].num_nodes)
    for hop in path.edge_types:
        edges = data[hop].edge_index.flip(0).long()
        shape = data[hop[2]].num_nodes, data[hop[0]].num_nodes
        ones = torch.ones(edges.size(1))
        transposed = torch.sparse_coo_tensor(edges, ones, shape, check_invariants=True)
        counts = transposed @ counts
    return counts.T.contiguous()
