"""Mini-batches of roots with their metapath instances."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, RandomSampler
from torch_geometric.data import HeteroData

from pyg_metapath.checks import (
    NodeIds,
    check_seed,
    draw_seed,
    is_mask,
    select_nodes,
    strip_type,
)
from pyg_metapath.loader.batch import MetaPathBatch, gather_batch
from pyg_metapath.metapath import MetaPath, MetaPathLike
from pyg_metapath.sampler import EndNodeSampler, MetaPathSampler, Sampler
from pyg_metapath.sampler.prefix_tree import NumNeighbors

InputNodes = str | tuple[str, NodeIds | None] | NodeIds | None

_SAMPLER_OPTIONS = (
    "revisit",
    "num_threads",
    "max_instances",
    "pad_to",
    "edge_ids",
    "max_bytes",
)


class MetaPathLoader(DataLoader):
    r"""Yields batches of roots with freshly drawn instances.

    A batch is a :class:`~torch_geometric.data.HeteroData`. For each node type on
    the paths it holds :obj:`n_id` and the attributes of the sampled nodes, each
    gathered once. The roots come first, and their type has :obj:`batch_size` and
    :obj:`input_id`. :obj:`batch.instances` numbers nodes within the batch.

    Each epoch takes one number from torch's generator, which fixes its order and
    its instances for any number of workers.

    Args:
        data: The graph.
        metapaths: Paths from one root type.
        num_neighbors: As for the sampler, whose default applies.
        input_nodes: The roots, as a mask or as ids, alone or in a pair after their
            type. Defaults to all nodes of the root type.
        batch_size: The number of roots in a batch.
        shuffle: Whether to visit the roots in a new order each epoch.
        distinct_ends: Whether to draw with an :class:`EndNodeSampler`, as HAHE
            does, in place of a :class:`MetaPathSampler`.
        sample_seed: If given, all epochs draw with this seed, so a root always has
            the same instances. Meant for evaluation.
        transform: Applied to each batch.
        **kwargs: Options of the sampler, such as :obj:`max_instances`, and of
            :class:`torch.utils.data.DataLoader`, such as :obj:`num_workers`.
    """

    def __init__(
        self,
        data: HeteroData,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        num_neighbors: NumNeighbors | None = None,
        input_nodes: InputNodes = None,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        distinct_ends: bool = False,
        sample_seed: int | None = None,
        transform: Callable[[MetaPathBatch], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        options = {key: kwargs.pop(key) for key in _SAMPLER_OPTIONS if key in kwargs}
        if num_neighbors is not None:
            options["num_neighbors"] = num_neighbors
        kind = EndNodeSampler if distinct_ends else MetaPathSampler
        sampler = kind(data, metapaths, **options)
        roots, input_id = _read_input_nodes(input_nodes, sampler)
        self.data = data
        self.node_sampler = sampler
        self.sample_seed = None if sample_seed is None else check_seed(sample_seed)
        self._collate = _Collate(
            data, sampler, roots, input_id, transform, torch.tensor(0)
        )

        # DataLoader draws from its generator only when it starts workers. With
        # generators of our own, that cannot shift the order or the seeds.
        self._seed_source = kwargs.pop("generator", None)
        self._order = torch.Generator()
        positions = range(len(roots))
        if shuffle and kwargs.get("sampler") is None:
            shuffle = False
            if positions:  # RandomSampler refuses an empty set.
                kwargs["sampler"] = RandomSampler(positions, generator=self._order)
        super().__init__(
            positions,  # type: ignore[arg-type]
            batch_size,
            shuffle,
            collate_fn=self._collate,
            generator=torch.Generator(),
            **kwargs,
        )

    def __iter__(self) -> Iterator[MetaPathBatch]:  # type: ignore[override]
        epoch = torch.Generator().manual_seed(draw_seed(self._seed_source))
        self._order.manual_seed(draw_seed(epoch))
        self.generator.manual_seed(draw_seed(epoch))
        seed = draw_seed(epoch) if self.sample_seed is None else self.sample_seed
        if self.num_workers > 0:
            self._collate.seed.share_memory_()
        self._collate.seed.numpy().view("uint64").fill(seed)
        return super().__iter__()

    def __repr__(self) -> str:
        return f"MetaPathLoader({self.node_sampler}, batch_size={self.batch_size})"


@dataclass
class _Collate:
    """Turns positions among the input nodes into a batch, in any process."""

    data: HeteroData
    sampler: Sampler
    roots: Tensor
    input_id: Tensor
    transform: Callable[[MetaPathBatch], Any] | None
    seed: Tensor  # Shared, so that persistent workers see each epoch's.

    def __call__(self, positions: Sequence[int]) -> MetaPathBatch:
        index = torch.as_tensor(positions, dtype=torch.int64).view(-1)
        instances = self.sampler.sample(
            self.roots[index], int(self.seed), padded=False, relabel=True
        )
        batch = gather_batch(self.data, instances)
        store = batch[self.sampler.root_type]
        store.input_id = self.input_id[index]
        store.batch_size = len(index)
        return batch if self.transform is None else self.transform(batch)


def _read_input_nodes(nodes: Any, sampler: Sampler) -> tuple[Tensor, Tensor]:
    """Returns the roots and, as PyG defines it, their `input_id`."""
    nodes = strip_type("'input_nodes'", nodes, sampler.root_type)
    roots = select_nodes("'input_nodes'", nodes, sampler.num_nodes[sampler.root_type])
    return roots, roots if is_mask(nodes) else torch.arange(len(roots))
