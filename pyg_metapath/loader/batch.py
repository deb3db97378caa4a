"""A mini-batch: sampled nodes with their attributes, and the instances over them."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.instance_dict import InstanceDict, mover, once_per_object
from pyg_metapath.instances import mark_variable


class MetaPathBatch(HeteroData):
    r"""A :class:`~torch_geometric.data.HeteroData` whose instances follow
    :meth:`to`, :meth:`pin_memory`, :meth:`clone` and the like. A batch of nodes has
    :obj:`instances`, and one of links :obj:`src_instances` and :obj:`dst_instances`.
    """

    instances: InstanceDict
    src_instances: InstanceDict
    dst_instances: InstanceDict

    @property
    def x_dict(self) -> dict[str, Tensor]:
        r"""The features by node type; empty if no type has any."""
        return self.collect("x", allow_empty=True)

    def mark_sizes(self) -> None:
        r"""With a fixed K, tells :func:`torch.compile` that the node counts vary."""
        groups = self.instance_dicts().values()
        if any(found.fixed_size for group in groups for found in group.values()):
            values = (value for store in self.node_stores for value in store.values())
            mark_variable(v for v in values if isinstance(v, Tensor) and v.dim() > 0)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.mark_sizes()

    def instance_dicts(self, names: Sequence[str] = ()) -> dict[str, InstanceDict]:
        r"""Returns each :class:`InstanceDict`, or those among :obj:`names`."""
        return {
            name: value
            for name, value in self._global_store.items()
            if isinstance(value, InstanceDict) and (not names or name in names)
        }

    def apply(self, func: Callable[[Any], Any], *args: str) -> Self:
        # PyG would make plain dicts of the instances, and hide any error in `func`.
        func, held = once_per_object(func), self.instance_dicts(args)
        moved = {name: instances.apply(func) for name, instances in held.items()}
        for name in held:
            del self._global_store[name]
        super().apply(func, *args)
        self._global_store.update(moved)
        self.mark_sizes()
        return self

    def to(self, device: Any, *args: str, non_blocking: bool = False) -> Self:
        groups = self.instance_dicts(args).values()
        return self.apply(mover(groups, device, non_blocking), *args)

    def apply_(self, func: Callable[[Any], Any], *args: str) -> Self:
        for instances in self.instance_dicts(args).values():
            instances.apply(func)
        return super().apply_(func, *args)
