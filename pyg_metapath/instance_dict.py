"""The instances of several metapaths."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.path_dict import PathDict


class InstanceDict(PathDict[Instances]):
    r"""Maps each :class:`MetaPath`, in any form, to its :class:`Instances`."""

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


def once_per_tensor(func: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Memoises by identity, so that a tensor which paths share is moved once."""
    seen: dict[int, tuple[Any, Any]] = {}

    def wrapper(value: Any) -> Any:
        if id(value) not in seen:
            seen[id(value)] = value, func(value)  # Holding it keeps its id unique.
        return seen[id(value)][1]

    return wrapper
