"""The instances of several metapaths."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.path_dict import PathDict


class InstanceDict(PathDict[Instances]):
    r"""Maps each :class:`MetaPath`, in any form, to its :class:`Instances`."""

    @property
    def roots(self) -> Tensor:
        return next(iter(self.values())).roots

    @property
    def root_type(self) -> str:
        return next(iter(self)).node_types[0]

    @property
    def n_id(self) -> dict[str, Tensor]:
        r"""If ids are local, the graph's id of each node of each type."""
        return {
            node_type: ids
            for found in self.values()
            for node_type, ids in zip(found.node_types, found.n_id or (), strict=False)
        }

    def apply(self, func: Callable[[Tensor], Tensor]) -> "InstanceDict":
        r"""Returns a copy with :obj:`func` applied once to each tensor."""
        func = once_per_tensor(func)
        items = ((path, instances.apply(func)) for path, instances in self.items())
        return InstanceDict(items, self._aliases)

    def to(self, device: Any, non_blocking: bool = False) -> "InstanceDict":
        r"""Returns a copy on :obj:`device`."""
        return self.apply(lambda x: x.to(device=device, non_blocking=non_blocking))


def share_numbering(groups: Sequence[InstanceDict]) -> list[InstanceDict]:
    """Renumbers relabelled samples so that one set of features serves all. For each
    type, the roots of each group in turn come first, and keep a number each."""
    n_id: dict[str, Tensor] = {}
    numbers: list[dict[str, Tensor]] = [{} for _ in groups]
    own_ids = [group.n_id for group in groups]
    for node_type in dict.fromkeys(t for ids in own_ids for t in ids):
        users = [i for i, ids in enumerate(own_ids) if node_type in ids]
        leading, rest = [], []
        for i in users:
            count = len(groups[i].roots) * (groups[i].root_type == node_type)
            leading.append(own_ids[i][node_type][:count])
            rest.append(own_ids[i][node_type][count:])
        roots = torch.cat(leading)
        others, place = torch.cat(rest).unique(return_inverse=True)
        n_id[node_type] = torch.cat([roots, others])
        firsts = torch.arange(len(roots)).split([*map(len, leading)])
        lasts = (place + len(roots)).split([*map(len, rest)])
        for i, first, last in zip(users, firsts, lasts, strict=True):
            numbers[i][node_type] = torch.cat([first, last])
    return [
        InstanceDict(
            ((path, found.renumber(own, n_id)) for path, found in group.items()),
            group._aliases,
        )
        for group, own in zip(groups, numbers, strict=True)
    ]


def once_per_tensor(func: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Memoises by identity, so that a tensor which paths share is moved once."""
    seen: dict[int, tuple[Any, Any]] = {}

    def wrapper(value: Any) -> Any:
        if id(value) not in seen:
            seen[id(value)] = value, func(value)  # Holding it keeps its id unique.
        return seen[id(value)][1]

    return wrapper
