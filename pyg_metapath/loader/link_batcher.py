"""Builds the batches of the link loader."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.sampler import NegativeSampling

from pyg_metapath.graph import EdgeType
from pyg_metapath.instance_dict import share_numbering
from pyg_metapath.loader.base import Batcher, sample_batch
from pyg_metapath.loader.batch import MetaPathBatch
from pyg_metapath.loader.negatives import NodePool
from pyg_metapath.sampler.exclusion import Scope


@dataclass(kw_only=True)
class LinkBatcher(Batcher):
    """`samplers` and `pools` each have one entry for sources and one for targets."""

    edge_type: EdgeType
    links: Tensor
    label: Tensor | None
    time: Tensor | None
    negatives: NegativeSampling | None
    pools: list[NodePool]
    exclude: Scope | None

    def build(self, positions: Tensor, seed: int) -> MetaPathBatch:
        links = self.links[:, positions]
        time = None if self.time is None else self.time[positions]
        if self.negatives is not None and self.negatives.is_triplet():
            batch = self._triplets(links, time, int(self.negatives.amount), seed)
        else:
            label = None if self.label is None else self.label[positions]
            batch = self._pairs(links, time, label, seed)
        batch[self.edge_type].input_id = self.input_id[positions]
        return batch

    def _pairs(
        self, links: Tensor, time: Tensor | None, label: Tensor | None, seed: int
    ) -> MetaPathBatch:
        if self.negatives is not None:
            count = math.ceil(links.size(1) * self.negatives.amount)
            label = torch.ones(links.size(1)) if label is None else label
            label = torch.cat([label, label.new_zeros(count, *label.shape[1:])])
            later = None if time is None else time[torch.arange(count) % len(time)]
            drawn = torch.stack([pool.draw(count, later) for pool in self.pools])
            links = torch.cat([links, drawn], dim=1)
            time = None if time is None or later is None else torch.cat([time, later])

        batch = self._sample([(roots, time, links) for roots in links], seed)
        index = torch.stack([batch.src_instances.roots, batch.dst_instances.roots])
        store = batch[self.edge_type]
        store.edge_label_index, store.edge_label = index, label
        store.edge_label_time = time
        return batch

    def _triplets(
        self, links: Tensor, time: Tensor | None, amount: int, seed: int
    ) -> MetaPathBatch:
        (src, dst), size = links, links.size(1)
        dst_time = None if time is None else time.repeat(1 + amount)
        drawn = self.pools[1].draw(
            size * amount, None if time is None else time.repeat(amount)
        )
        dst = torch.cat([dst, drawn])
        # A source is scored against all of its targets, so none of their rows may
        # cross any of those links.
        hidden = torch.stack(
            torch.broadcast_tensors(src.view(-1, 1), dst.view(-1, size).T)
        )
        batch = self._sample(
            [(src, time, hidden), (dst, dst_time, hidden.repeat(1, 1 + amount, 1))],
            seed,
        )
        source, target = (batch[node_type] for node_type in self.edge_type[::2])
        source.src_index, roots = batch.src_instances.roots, batch.dst_instances.roots
        target.dst_pos_index = roots[:size]
        target.dst_neg_index = roots[size:].view(amount, size).T.squeeze(1)
        source.seed_time = target.seed_time = time
        return batch

    def _sample(
        self, sides: list[tuple[Tensor, Any, Tensor]], seed: int
    ) -> MetaPathBatch:
        """Each side is its roots, their times and the links to hide from them."""
        found = [
            sample_batch(
                sampler,
                roots,
                seed,
                input_time=time,
                exclude=None if self.exclude is None else (self.edge_type, hidden),
                exclude_scope=self.exclude or "pair",
            )
            for sampler, (roots, time, hidden) in zip(self.samplers, sides, strict=True)
        ]
        src, dst = share_numbering(found)
        batch = self.attributes.gather(src.n_id | dst.n_id)
        batch.src_instances, batch.dst_instances = src, dst
        return batch
