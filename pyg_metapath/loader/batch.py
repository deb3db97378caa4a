"""A mini-batch: sampled nodes with their attributes, and the instances over them."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader.utils import index_select

from pyg_metapath.instance_dict import InstanceDict, once_per_tensor


class MetaPathBatch(HeteroData):
    r"""A :class:`~torch_geometric.data.HeteroData` whose :obj:`instances` follow
    :meth:`to`, :meth:`pin_memory`, :meth:`clone` and the like."""

    instances: InstanceDict

    @property
    def x_dict(self) -> dict[str, Tensor]:
        r"""The features by node type; empty if no type has any."""
        return self.collect("x", allow_empty=True)

    def apply(self, func: Callable[[Any], Any], *args: str) -> Self:
        # PyG would make `instances` a plain dict, and hide any error in `func`.
        instances = self._global_store.pop("instances", None)
        func = once_per_tensor(func)
        try:
            super().apply(func, *args)
            if instances is not None and (not args or "instances" in args):
                instances = instances.apply(func)
        finally:
            self._global_store["instances"] = instances
        return self

    def apply_(self, func: Callable[[Any], Any], *args: str) -> Self:
        super().apply_(func, *args)
        if "instances" in self._global_store and (not args or "instances" in args):
            self.instances.apply(func)
        return self


def gather_batch(data: HeteroData, instances: InstanceDict) -> MetaPathBatch:
    """Gathers the attributes of the nodes that relabelled `instances` use."""
    batch = MetaPathBatch()
    batch._global_store.update(data._global_store)
    for node_type, n_id in instances.n_id.items():
        source, store = data[node_type], batch[node_type]
        store.n_id = n_id  # As in PyG, the graph's own `n_id` replaces this one.
        for key, value in source.items():
            if key == "num_nodes":
                store.num_nodes = len(n_id)
            elif source.is_node_attr(key):
                dim = data.__cat_dim__(key, value, source)
                store[key] = select_rows(value, n_id, dim)
            else:
                store[key] = value
    batch.instances = instances
    return batch


def select_rows(value: Any, n_id: Tensor, dim: int) -> Any:
    if isinstance(value, list | tuple):
        return [value[i] for i in n_id.tolist()]
    if isinstance(value, np.ndarray) and value.dtype.kind not in "biufc":
        return value[n_id.numpy()]
    if isinstance(value, Tensor):
        n_id = n_id.to(value.device)
        if value.layout != torch.strided:
            return value.to_sparse_coo().index_select(dim, n_id)
    return index_select(value, n_id, dim)
