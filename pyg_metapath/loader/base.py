"""What both loaders share: epochs, seeds, workers and ranks."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler, RandomSampler

from pyg_metapath.arrays import NodeIds, as_id_vector
from pyg_metapath.checks import check_seed, draw_seed
from pyg_metapath.instance_dict import InstanceDict
from pyg_metapath.loader.batch import MetaPathBatch
from pyg_metapath.loader.sources import Attributes
from pyg_metapath.ranks import Ranks, is_launched
from pyg_metapath.sampler import MetaPathSampler, Sampler
from pyg_metapath.threads import fork_safe

Transform = Callable[[MetaPathBatch], Any]

_SAMPLER_OPTIONS = list(inspect.signature(MetaPathSampler).parameters)[2:]


def take_sampler_options(kwargs: dict[str, Any], num_neighbors: Any) -> dict[str, Any]:
    options = {key: kwargs.pop(key) for key in _SAMPLER_OPTIONS if key in kwargs}
    if num_neighbors is not None:
        options["num_neighbors"] = num_neighbors
    return options


def sample_batch(
    sampler: Sampler, roots: Tensor, seed: int, **conditions: Any
) -> InstanceDict:
    """Draws local ids: padded for compiled layers, and otherwise packed."""
    padded = sampler.pad_to is not None
    return sampler.sample(roots, seed, padded=padded, relabel=True, **conditions)


@dataclass(kw_only=True)
class Batcher(ABC):
    """Turns positions among a loader's inputs into a batch, in any process."""

    samplers: Sequence[Sampler]
    attributes: Attributes
    input_id: Tensor
    transform: Transform | None
    sample_seed: int | None
    # Shared, so that persistent workers see each epoch's.
    seed: Tensor = field(default_factory=lambda: torch.tensor(0))

    def __post_init__(self) -> None:
        if self.sample_seed is not None:
            self.sample_seed = check_seed(self.sample_seed)

    @abstractmethod
    def build(self, positions: Tensor, seed: int) -> MetaPathBatch: ...

    @fork_safe()
    def __call__(self, positions: Sequence[int] | Tensor) -> Any:
        index = torch.as_tensor(positions, dtype=torch.int64).view(-1)
        seed = int(self.seed) % 2**64
        # Negative links and random transforms must not depend on the worker either.
        entropy = np.random.SeedSequence([seed, *index[:1].tolist()])
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(entropy.generate_state(1)[0]))
            batch = self.build(index, seed)
            batch.mark_sizes()
            return batch if self.transform is None else self.transform(batch)


class _Shuffled(RandomSampler):
    @fork_safe()
    def __iter__(self) -> Iterator[int]:
        return iter(torch.randperm(len(self), generator=self.generator).tolist())


class Loader(DataLoader):
    """Each epoch takes one number from torch's generator, which fixes all of it."""

    def __init__(
        self,
        batcher: Batcher,
        batch_size: int,
        shuffle: bool,
        shard: bool,
        **kwargs: Any,
    ) -> None:
        self._batcher = batcher
        self._ranks = Ranks.current() if shard else Ranks()
        if shard and self._ranks.size == 1 and is_launched():
            raise ValueError("With 'shard', call init_process_group before the loader")
        for hint in ("filter_per_worker", "is_sorted"):  # PyG's; they change no batch.
            kwargs.pop(hint, None)
        # DataLoader draws from its generator only when it starts workers. With
        # generators of our own, that cannot shift the order or the seeds.
        self._seed_source = kwargs.pop("generator", None)
        self._order = torch.Generator()
        if kwargs.pop("dataset", None) is not None:  # See `rebuilt_from`.
            self._seed_source = None

        positions: Any = range(len(batcher.input_id))
        if kwargs.get("sampler") is None and kwargs.get("batch_sampler") is None:
            if self._ranks.size > 1:
                kwargs["sampler"] = DistributedSampler(positions, shuffle=shuffle)
            elif shuffle and positions:  # RandomSampler refuses an empty set.
                kwargs["sampler"] = _Shuffled(positions, generator=self._order)
            shuffle = False
        elif shard:
            raise ValueError("Give either 'shard' or a sampler of your own, not both")
        super().__init__(
            positions,
            batch_size,
            shuffle,
            collate_fn=batcher,
            generator=torch.Generator(),
            **kwargs,
        )

    def __iter__(self) -> Iterator[MetaPathBatch]:  # type: ignore[override]
        first = self._ranks.agree(draw_seed(self._seed_source))
        epoch = torch.Generator().manual_seed(first)
        self._order.manual_seed(draw_seed(epoch))
        self.generator.manual_seed(draw_seed(epoch))
        if self._ranks.size > 1 and isinstance(self.sampler, DistributedSampler):
            self.sampler.set_epoch(self._order.initial_seed())
        batcher = self._with_seed(epoch)
        if self.persistent_workers:
            self._batcher.seed.share_memory_().copy_(batcher.seed)
        else:  # An earlier iterator keeps its own seed.
            self.collate_fn = batcher
        return super().__iter__()

    def __call__(self, positions: Sequence[int] | Tensor) -> Any:
        r"""Returns a batch of the inputs at :obj:`positions`, newly drawn."""
        return self._with_seed(self._seed_source)(positions)

    def _with_seed(self, source: torch.Generator | None) -> Batcher:
        seed = self._batcher.sample_seed
        bits = np.uint64(draw_seed(source) if seed is None else seed)
        return replace(self._batcher, seed=torch.tensor(bits.astype(np.int64)))

    @property
    def transform(self) -> Transform | None:
        return self._batcher.transform

    @transform.setter
    def transform(self, value: Transform | None) -> None:
        self._batcher.transform = value

    def __repr__(self) -> str:
        samplers = ", ".join(map(repr, self._batcher.samplers))
        return f"{type(self).__name__}({samplers}, batch_size={self.batch_size})"


def read_input_id(input_id: NodeIds | None, default: Tensor) -> Tensor:
    if input_id is None:
        return default
    if len(ids := as_id_vector("'input_id'", input_id)) != len(default):
        raise ValueError(
            f"'input_id' needs an entry for each of the {len(default)} inputs (got "
            f"{len(ids)})"
        )
    return torch.from_numpy(ids.copy())


def rebuilt_from(kwargs: dict[str, Any]) -> Any:
    """Lightning builds a loader anew from its public attributes, which would lose
    our options. But one of them is `collate_fn`: the batcher, which holds them all."""
    if (batcher := kwargs.pop("collate_fn", None)) is None:
        return None
    if not isinstance(batcher, Batcher):
        raise TypeError("The loader takes no 'collate_fn'; use 'transform'")
    return replace(batcher, seed=torch.tensor(0))
