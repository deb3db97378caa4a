"""Two ways to average over the instances of a root."""

from typing import Literal

import torch
from torch import Tensor

from pyg_metapath.instances import Instances

Mean = Literal["instances", "branches"]


def instance_shares(found: Instances, mean: Mean) -> Tensor:
    """Returns the weight of each packed row. Those of a root sum to one.

    Over `"instances"` all weigh alike, so a hub speaks with all its edges. Over
    `"branches"` each node on the way divides its weight among the next ones, as a
    random walk does. That needs the sampler's order, where equal prefixes are adjacent.
    """
    parent = found.batch
    if mean == "instances" or found.num_instances == 0:
        return found.count.float().reciprocal().index_select(0, parent)
    nodes = found.packed
    starts = torch.ones_like(parent, dtype=torch.bool)
    starts[1:] = parent[1:] != parent[:-1]
    num_options = torch.ones_like(parent, dtype=torch.float32)
    for hop in range(1, found.num_hops):
        starts[1:] |= nodes[1:, hop] != nodes[:-1, hop]
        branches = parent.bincount(starts.float())
        num_options *= branches.index_select(0, parent)
        parent = starts.cumsum(dim=0)
    return (num_options * parent.bincount().index_select(0, parent)).reciprocal()
