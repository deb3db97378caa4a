"""Feeds a model with the instances and features of chosen roots."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.nn import HAHE
from pyg_metapath.nn.features import as_bag, check_finite
from pyg_metapath.ranks import Ranks
from pyg_metapath.rows import Rows
from pyg_metapath.sampler import Sampler
from pyg_metapath.sampler.base import in_parts

T = TypeVar("T")

_ROOTS_PER_PASS = 512


def read_features(data: HeteroData, types: Iterable[str]) -> dict[str, Tensor]:
    """Returns checked features, with bags of words sparse."""
    x_dict = graph.read_features(data, types)
    for node_type, x in x_dict.items():
        check_finite(node_type, x)
        words = as_bag(x.detach().cpu())
        x_dict[node_type] = x.detach() if words is None else words
    return x_dict


class Feed:
    """One index serves training, validation and prediction. No label passes here.

    Args:
        data: The graph.
        sampler: A sampler for it.
        device: Where the batches go.
        types: Those whose features the model reads.

    Attributes:
        ranks: The processes that divide the roots of :meth:`evaluate`.
    """

    def __init__(
        self,
        data: HeteroData,
        sampler: Sampler,
        device: torch.device,
        types: Sequence[str],
    ) -> None:
        self.sampler = sampler
        self.device = device
        self.ranks, self._pass_size = Ranks(), _ROOTS_PER_PASS
        x_dict = read_features(data, types)
        self._features = {node_type: Rows(x) for node_type, x in x_dict.items()}

    def with_sampler(self, sampler: Sampler) -> "Feed":
        feed = copy.copy(self)
        feed.sampler = sampler
        return feed

    def divide_among(self, ranks: Ranks, batch_size: int) -> None:
        """Large passes are faster, but each rank would add their memory. So several
        ranks evaluate no more than a batch at a time."""
        self.ranks = ranks
        self._pass_size = (
            min(_ROOTS_PER_PASS, batch_size) if ranks.size > 1 else _ROOTS_PER_PASS
        )

    def load(self, roots: Tensor, seed: int) -> tuple[dict[str, Tensor], InstanceDict]:
        instances = self.sampler.sample(roots, seed, padded=False, relabel=True)
        n_id = instances.n_id
        x_dict = {
            node_type: rows.select(n_id[node_type]).to(self.device)
            for node_type, rows in self._features.items()
        }
        return x_dict, instances.to(self.device)

    def evaluate(
        self,
        model: Module,
        roots: Tensor,
        seeds: Sequence[int],
        method: Callable[..., Tensor] | None = None,
    ) -> Tensor:
        """Returns, on the CPU, each root's row from `model` or one of its methods,
        averaged over `seeds`."""
        outputs = self.outputs(model, self.ranks.share(roots), seeds, method or model)
        own = torch.cat([torch.stack(each).mean(dim=0).cpu() for each in outputs])
        return own if self.ranks.size == 1 else torch.cat(self.ranks.gather(own))

    @torch.no_grad()
    def outputs(
        self,
        model: Module,
        roots: Tensor,
        seeds: Sequence[int],
        method: Callable[..., T],
    ) -> Iterator[list[T]]:
        """For one part of the roots after another, yields an output for each seed."""
        model.eval()
        with ExitStack() as stack:
            if (
                isinstance(model, HAHE)
                and len(roots) * len(seeds) > 4 * _ROOTS_PER_PASS
            ):
                stack.enter_context(model.frozen())
            yield from in_parts(
                lambda part: [method(*self.load(part, seed)) for seed in seeds],
                roots,
                self._pass_size,
            )
