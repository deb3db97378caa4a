"""Feeds a model with the instances and features of chosen roots."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.nn import HAHE, SolvedGraphMSE
from pyg_metapath.nn.features import as_bag, check_finite
from pyg_metapath.nn.solved import Tables
from pyg_metapath.ranks import Ranks
from pyg_metapath.rows import Rows
from pyg_metapath.sampler import Sampler
from pyg_metapath.sampler.base import in_parts
from pyg_metapath.transfer import prefetch, send

_ROOTS_PER_PASS = 512
_MANY_SAMPLES = 2048  # Beyond so many, work that is done once for all nodes pays.
_RESIDENT_SHARE = 1 / 3  # Of the free memory.
_NODES_PER_SAMPLE, _MAX_TABLE_VALUES = 32, 2**26


def checked_features(data: HeteroData, types: Iterable[str]) -> dict[str, Tensor]:
    """Returns checked features, with bags of words sparse."""
    x_dict = graph.read_features(data, types)
    for node_type, x in x_dict.items():
        check_finite(node_type, x)
        words = as_bag(x.detach().cpu())
        x_dict[node_type] = x.detach() if words is None else words
    return x_dict


class Step(NamedTuple):
    """`share` is that of `roots` in the batch of all ranks."""

    roots: Tensor
    seed: int
    share: float = 1.0


class Batch(NamedTuple):
    x_dict: dict[str, Tensor]
    instances: InstanceDict
    y: Tensor
    share: float

    def tensors(self) -> list[Tensor]:
        return [*self.x_dict.values(), *self.instances.tensors(), self.y]


def _fit_on(device: torch.device, features: Iterable[Tensor]) -> bool:
    """Tells whether they leave room on a GPU, so that only ids need to travel."""
    if device.type != "cuda":
        return False
    size = sum(x.numel() * x.element_size() for x in features)
    return size <= _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


class Feed:
    """One index serves training, validation and prediction. It keeps no label.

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
        x_dict = checked_features(data, types)
        self._is_resident = _fit_on(device, x_dict.values())
        if self._is_resident:
            x_dict = {t: x.to(device).to_dense() for t, x in x_dict.items()}
        self._features = {node_type: Rows(x) for node_type, x in x_dict.items()}

    def with_sampler(self, sampler: Sampler) -> "Feed":
        feed = copy.copy(self)
        feed.sampler = sampler
        return feed

    def divide_among(self, ranks: Ranks, batch_size: int) -> None:
        """Large passes are faster, but each rank would add their memory. So several
        ranks evaluate no more than a batch at a time between them."""
        self.ranks = ranks
        share = max(batch_size // ranks.size, 1) if ranks.size > 1 else _ROOTS_PER_PASS
        self._pass_size = min(share, _ROOTS_PER_PASS)

    def load(self, roots: Tensor, seed: int) -> tuple[dict[str, Tensor], InstanceDict]:
        instances = self.sampler.sample(roots, seed, padded=False, relabel=True)
        moved = instances.to(self.device)
        n_id = (moved if self._is_resident else instances).n_id
        x_dict = {
            node_type: send(rows.select(n_id[node_type]), self.device)
            for node_type, rows in self._features.items()
        }
        return x_dict, moved

    def batches(self, steps: Iterable[Step], y: Tensor) -> Iterator[Batch]:
        """Yields each step's inputs, and its roots' rows of `y`. For a GPU it lists all
        steps at once, and another thread loads them."""

        def load(step: Step) -> Batch:
            own = send(y[step.roots], self.device)
            return Batch(*self.load(step.roots, step.seed), own, step.share)

        if self.device.type != "cuda":
            return map(load, steps)
        return prefetch(map(load, [*steps]), self.device, Batch.tensors)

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
    def outputs[T](
        self,
        model: Module,
        roots: Tensor,
        seeds: Sequence[int],
        method: Callable[..., T],
    ) -> Iterator[list[T]]:
        """For one part of the roots after another, yields an output for each seed."""
        model.eval()
        is_many = len(roots) * len(seeds) > _MANY_SAMPLES
        load: Callable[[Tensor, int], tuple[Any, InstanceDict]] = self.load
        with ExitStack() as stack:
            if isinstance(model, HAHE) and is_many:
                stack.enter_context(model.frozen())
            if isinstance(model, SolvedGraphMSE) and is_many:
                load = self._tabulated(model, len(roots) * len(seeds)) or load
            yield from in_parts(
                lambda part: [method(*load(part, seed)) for seed in seeds],
                roots,
                self._pass_size,
            )

    def _tabulated(
        self, model: SolvedGraphMSE, num_samples: int
    ) -> Callable[[Tensor, int], tuple[Tables, InstanceDict]] | None:
        """Returns a `load` that gathers no features, if all nodes are cheaper to read
        once than those of each sample."""
        sizes = self.sampler.num_nodes
        if (
            sum(sizes.values()) > _NODES_PER_SAMPLE * num_samples
            or model.table_size(sizes) > _MAX_TABLE_VALUES
        ):
            return None
        tables = model.tabulate(
            lambda t, nodes: send(self._features[t].select(nodes), self.device), sizes
        )
        sample = partial(self.sampler.sample, padded=False)
        return lambda roots, seed: (tables, sample(roots, seed).to(self.device))
