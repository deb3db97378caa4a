"""Mini-batches of roots with their metapath instances."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import TensorAttr

from pyg_metapath.arrays import NodeIds, is_mask, select_nodes, strip_type
from pyg_metapath.loader.base import (
    Batcher,
    Loader,
    Transform,
    read_input_id,
    rebuilt_from,
    sample_batch,
    take_sampler_options,
)
from pyg_metapath.loader.batch import MetaPathBatch
from pyg_metapath.loader.sources import read_attributes
from pyg_metapath.metapath import MetaPath, MetaPathLike
from pyg_metapath.sampler import EndNodeSampler, MetaPathSampler, Sampler
from pyg_metapath.sampler.prefix_tree import NumNeighbors
from pyg_metapath.stores import Graph, read_structure
from pyg_metapath.threads import fork_safe

type InputNodes = str | tuple[str, NodeIds | None] | TensorAttr | NodeIds | None


class MetaPathLoader(Loader):
    r"""Yields batches of roots with freshly drawn instances.

    A batch is a :class:`~torch_geometric.data.HeteroData`. For each node type on
    the paths it holds :obj:`n_id` and the attributes of the sampled nodes, each
    gathered once. The roots come first, and their type has :obj:`batch_size` and
    :obj:`input_id`. :obj:`batch.instances` numbers nodes within the batch.

    Each epoch takes one number from torch's generator, which fixes its order and
    its instances for any number of workers.

    Args:
        data: The graph, or a :obj:`(FeatureStore, GraphStore)` pair.
        metapaths: Paths from one root type.
        num_neighbors: As for the sampler, whose default applies.
        input_nodes: The roots, as a mask or as ids, alone or in a pair after their
            type. Defaults to all nodes of the root type.
        batch_size: The number of roots in a batch.
        shuffle: Whether to visit the roots in a new order each epoch.
        input_time: The time of each input node, if there is a :obj:`time_attr`.
            Defaults to its own. A batch has those of its roots as :obj:`seed_time`.
        input_id: Replaces the numbers by which a batch names its input nodes.
        distinct_ends: Whether to draw with an :class:`EndNodeSampler`, as HAHE
            does, in place of a :class:`MetaPathSampler`.
        sample_seed: If given, all epochs draw with this seed, so a root always has
            the same instances. Meant for evaluation.
        transform: Applied to each batch.
        shard: Whether each rank of :mod:`torch.distributed` takes a part of each
            epoch. A few roots may repeat, so that all ranks take equally many steps.
        **kwargs: Options of the sampler, such as :obj:`max_instances`, and of
            :class:`torch.utils.data.DataLoader`, such as :obj:`num_workers`.
    """

    @fork_safe()
    def __init__(
        self,
        data: Graph,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        num_neighbors: NumNeighbors | None = None,
        input_nodes: InputNodes = None,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        input_time: NodeIds | None = None,
        input_id: NodeIds | None = None,
        distinct_ends: bool = False,
        sample_seed: int | None = None,
        transform: Transform | None = None,
        shard: bool = False,
        **kwargs: Any,
    ) -> None:
        if (batcher := rebuilt_from(kwargs)) is None:
            options = take_sampler_options(kwargs, num_neighbors)
            attrs = options.get("time_attr"), options.get("weight_attr")
            kind = EndNodeSampler if distinct_ends else MetaPathSampler
            sampler = kind(read_structure(data, attrs), metapaths, **options)
            roots, ids = _read_input_nodes(input_nodes, input_id, sampler)
            time = sampler.root_times(roots, input_time)
            batcher = _NodeBatcher(
                samplers=[sampler],
                attributes=read_attributes(data, sampler.num_nodes),
                input_id=ids,
                transform=transform,
                sample_seed=sample_seed,
                roots=roots,
                time=None if time is None else torch.tensor(time),
            )
        self.data = data
        (self.node_sampler,) = batcher.samplers
        self.metapaths = self.node_sampler.metapaths
        super().__init__(batcher, batch_size, shuffle, shard, **kwargs)


@dataclass(kw_only=True)
class _NodeBatcher(Batcher):
    roots: Tensor
    time: Tensor | None

    def build(self, positions: Tensor, seed: int) -> MetaPathBatch:
        (sampler,) = self.samplers
        time = None if self.time is None else self.time[positions]
        instances = sample_batch(sampler, self.roots[positions], seed, input_time=time)
        batch = self.attributes.gather(instances.n_id)
        batch.instances = instances
        store = batch[sampler.root_type]
        store.input_id = self.input_id[positions]
        store.batch_size = len(positions)
        store.seed_time = time
        return batch


def _read_input_nodes(
    nodes: Any, input_id: NodeIds | None, sampler: Sampler
) -> tuple[Tensor, Tensor]:
    """Returns the roots and, as PyG defines it, their `input_id`."""
    if isinstance(nodes, TensorAttr):
        nodes = nodes.group_name, nodes.index if nodes.is_set("index") else None
    nodes = strip_type("'input_nodes'", nodes, sampler.root_type)
    roots = select_nodes("'input_nodes'", nodes, sampler.num_nodes[sampler.root_type])
    places = roots if is_mask(nodes) else torch.arange(len(roots))
    return roots, read_input_id(input_id, places)
