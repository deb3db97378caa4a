"""The instances of several metapaths."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.path_dict import PathDict
from pyg_metapath.transfer import send_ids


class InstanceDict(PathDict[Instances]):
    r"""Maps each :class:`MetaPath`, in any form, to its :class:`Instances`."""

    __slots__ = ()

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
        func = once_per_object(func)
        items = ((path, instances.apply(func)) for path, instances in self.items())
        return InstanceDict(items, self._aliases)

    def to(self, device: Any, non_blocking: bool = False) -> "InstanceDict":
        r"""Returns a copy on :obj:`device`. To a GPU, the ids of all paths go as
        int32 in one pinned buffer, and the host does not wait for them."""
        return self.apply(mover([self], device, non_blocking))

    def tensors(self) -> list[Tensor]:
        r"""Returns each stored tensor once."""
        return [*{id(x): x for own in self.values() for x in own.tensors()}.values()]


def mover(
    groups: Iterable[InstanceDict], device: Any, non_blocking: bool
) -> Callable[[Any], Any]:
    """Returns a function that moves any tensor. The ids in `groups` go at once."""
    moved: dict[int, Tensor] = {}
    if device is not None and torch.device(device).type == "cuda":
        small = [group for group in groups if all(map(_can_narrow, group.values()))]
        if own := {id(x): x for group in small for x in group.tensors()}:
            sent = send_ids([*own.values()], torch.device(device))
            moved = dict(zip(own, sent, strict=True))

    def move(x: Any) -> Any:
        if id(x) in moved:
            return moved[id(x)]
        return x.to(device=device, non_blocking=non_blocking)

    return move


def _can_narrow(found: Instances) -> bool:
    """Edge ids may need 64 bits. `torch.compile` would specialise on a view."""
    is_small = found._edges is None and found.num_instances < 2**31
    return found.ptr.is_cpu and is_small and not found.fixed_size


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


def once_per_object(func: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Memoises by identity, so that a tensor which paths share is moved once."""
    seen: dict[int, tuple[Any, Any]] = {}

    def wrapper(value: Any) -> Any:
        if id(value) not in seen:
            seen[id(value)] = value, func(value)  # Holding it keeps its id unique.
        return seen[id(value)][1]

    return wrapper
