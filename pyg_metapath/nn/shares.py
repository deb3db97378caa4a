"""Ways to average over the instances of a root."""

from typing import Literal

import torch
from torch import Tensor

from pyg_metapath.instances import Instances

Mean = Literal["instances", "branches", "sqrt"]


def instance_shares(found: Instances, mean: Mean) -> Tensor:
    """Returns the weight of each packed row.

    Over `"instances"` all weigh alike, so a hub speaks with all its edges. Over
    `"branches"` each node on the way divides its weight among the next ones, as a
    random walk does. That needs the sampler's order, where equal prefixes are adjacent.
    With `"sqrt"` the sum is divided by the root of the count, so more instances say
    more, and chance moves all roots equally.
    """
    parent = found.batch
    if mean != "branches" or found.num_instances == 0:
        exponent = -0.5 if mean == "sqrt" else -1
        return found.count.float().pow(exponent).index_select(0, parent)
    nodes, size = found.packed, max(found.num_roots, found.num_instances + 1)
    starts = torch.ones_like(parent, dtype=torch.bool)
    starts[1:] = parent[1:] != parent[:-1]
    num_options = torch.ones_like(parent, dtype=torch.float32)
    for hop in range(1, found.num_hops):
        starts[1:] |= nodes[1:, hop] != nodes[:-1, hop]
        num_options *= _over_siblings(starts.float(), parent, size)
        parent = starts.cumsum(dim=0)
    leaves = _over_siblings(torch.ones_like(parent), parent, size)
    return (num_options * leaves).reciprocal()


def _over_siblings(values: Tensor, parent: Tensor, size: int) -> Tensor:
    """Gives each row the sum of its parent's. `bincount` would wait for a GPU."""
    return values.new_zeros(size).index_add_(0, parent, values).index_select(0, parent)
