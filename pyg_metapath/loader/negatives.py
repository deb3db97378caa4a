"""Draws the ends of negative links."""

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.arrays import as_tensor


class NodePool:
    """Draws nodes of one type from torch's generator, in proportion to `weight`,
    and if they have times then only among those that exist by a given time."""

    def __init__(
        self,
        data: HeteroData,
        node_type: str,
        weight: Tensor | None,
        time_attr: str | None,
    ) -> None:
        self._node_type = node_type
        self._size = graph.count_nodes(data, node_type)
        self._times = self._order = self._sums = None
        if (time := graph.read_node_times(data, node_type, time_attr)) is not None:
            self._times, self._order = torch.tensor(time).sort(stable=True)
        if weight is not None:
            weight = as_tensor(weight).detach().cpu().double()
            if weight.shape != (self._size,) or not _are_weights(weight):
                raise ValueError(
                    f"'neg_sampling' needs a weight for each of the {self._size} "
                    f"'{node_type}' nodes, none negative and not all zero"
                )
            weight = weight if self._order is None else weight[self._order]
            self._sums = torch.cat([weight.new_zeros(1), weight.cumsum(0)])

    def draw(self, count: int, time: Tensor | None) -> Tensor:
        end = torch.full((count,), self._size)
        if self._times is not None and time is not None:
            end = torch.searchsorted(self._times, time, right=True)
        total = end if self._sums is None else self._sums[end]
        if not (total > 0).all():
            raise ValueError(
                f"No '{self._node_type}' node can serve as a negative: none with any "
                f"weight exists by the time of the link"
            )
        point = torch.rand(count, dtype=torch.float64) * total
        if self._sums is None:
            place = point.long()
        else:
            place = torch.searchsorted(self._sums, point, right=True) - 1
        place = place.minimum(end - 1)  # In case of rounding.
        return place if self._order is None else self._order[place]


def _are_weights(weight: Tensor) -> bool:
    return bool((weight >= 0).all() and 0 < weight.sum() < torch.inf)
