"""Feeds a model with the instances and features of chosen roots."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.loader.batch import gather_batch
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.features import check_finite
from pyg_metapath.sampler import MetaPathSampler

_ROOTS_PER_PASS = 512


class Feed:
    """One index serves training, validation and prediction. No label passes here.

    Args:
        data: The graph.
        metapaths: The paths to sample.
        device: Where the batches go.
        **options: Those of `MetaPathSampler`.
    """

    def __init__(
        self,
        data: HeteroData,
        metapaths: Sequence[MetaPath],
        device: torch.device,
        **options: Any,
    ) -> None:
        self.sampler = MetaPathSampler(data, metapaths, **options)
        self.device = device
        self._options = options
        self._features = HeteroData()
        for node_type, x in graph.read_features(data, self.sampler.num_nodes).items():
            check_finite(node_type, x)
            self._features[node_type].x = x.detach()

    def on(self, data: HeteroData, metapaths: Sequence[MetaPath]) -> "Feed":
        """Returns the same feed for another graph or other paths."""
        return Feed(data, metapaths, self.device, **self._options)

    def load(self, roots: Tensor, seed: int) -> tuple[dict[str, Tensor], InstanceDict]:
        instances = self.sampler.sample(roots, seed, padded=False, relabel=True)
        batch = gather_batch(self._features, instances).to(self.device)
        return batch.x_dict, batch.instances

    @torch.no_grad()
    def evaluate(
        self, func: Callable[..., Tensor], roots: Tensor, seeds: Sequence[int]
    ) -> Tensor:
        """Returns, on the CPU, each root's row of `func`, averaged over `seeds`."""
        return torch.cat(
            [
                torch.stack([func(*self.load(part, s)) for s in seeds]).mean(0).cpu()
                for part in roots.split(_ROOTS_PER_PASS)
            ]
        )
