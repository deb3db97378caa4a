"""The baseline: metapath sampling in vectorised torch.

Its task is easier than ours. A node with more than λ edges draws with replacement,
and revisits are allowed. It yields the same padded tensor, and does no work for
slots that stay empty.
"""

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import MetaPath, graph


class TorchSampler:
    def __init__(self, data: HeteroData, path: MetaPath, num_neighbors: int) -> None:
        self.num_neighbors = num_neighbors
        self.hops = []
        for hop in path.edge_types:
            row, col = (
                torch.from_numpy(ids).long() for ids in graph.read_edges(data, hop)
            )
            degree = row.bincount(minlength=graph.count_nodes(data, hop[0]))
            self.hops.append((degree.cumsum(0) - degree, degree, col[row.argsort()]))

    def sample(self, roots: Tensor) -> Tensor:
        rows, owner = roots.view(-1, 1), torch.arange(len(roots))
        for start, degree, col in self.hops:
            last = rows[:, -1]
            size = degree.index_select(0, last)
            parent, offset = _expand(size.clamp(max=self.num_neighbors))
            size = size.index_select(0, parent)
            drawn = (torch.rand(len(parent)) * size).long()
            offset = torch.where(size > self.num_neighbors, drawn, offset)
            edge = start.index_select(0, last).index_select(0, parent).add_(offset)
            node = col.index_select(0, edge).view(-1, 1)
            rows = torch.cat([rows.index_select(0, parent), node], dim=1)
            owner = owner.index_select(0, parent)

        count = owner.bincount(minlength=len(roots))
        num_slots = int(count.max())
        shift = torch.arange(len(roots)) * num_slots - (count.cumsum(0) - count)
        slot = shift.index_select(0, owner).add_(torch.arange(len(owner)))
        out = rows.new_full((len(roots) * num_slots, rows.size(1)), -1)
        return out.index_copy_(0, slot, rows).view(len(roots), num_slots, -1)


def _expand(count: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of the given lengths, returns each item's run and its rank in it."""
    run = torch.repeat_interleave(count)
    first = (count.cumsum(0) - count).index_select(0, run)
    return run, torch.arange(len(run)).sub_(first)
