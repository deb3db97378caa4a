"""Averages what the instances of a path hold, for each labelled root."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array, vstack
from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.shares import Mean, instance_shares
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.sampler.base import in_parts

_ROOTS_PER_PASS = 512
_ALIKE = 0.02  # The mean distance between two rows of shares that is no difference.


class Reach(NamedTuple):
    """Where each root's instances are at one position.

    Attributes:
        matrices: For each kind of mean, the share that a root gives each of `nodes`.
        nodes: The ascending ids of the nodes that any instance holds.
    """

    matrices: dict[Mean, csc_array]
    nodes: Tensor

    @property
    def distinct_means(self) -> list[Mean]:
        first, *others = self.matrices.values()
        distance = sum(np.abs(other.data - first.data).sum() for other in others)
        return [*self.matrices][: None if distance > _ALIKE * first.shape[0] else 1]


class Pool(NamedTuple):
    """The instances of one path. Each value is a mean over the samples.

    Attributes:
        reach: By position.
        present: Whether each root has instances.
        log_count: The logarithm of one more than their number.
    """

    reach: dict[int, Reach]
    present: Tensor
    log_count: Tensor


def pool(
    sampler: MetaPathSampler,
    positions: Mapping[MetaPath, Sequence[int]],
    roots: Tensor,
    seeds: Sequence[int],
) -> Iterator[tuple[MetaPath, Pool]]:
    counts: dict[MetaPath, list[Tensor]] = {path: [] for path in positions}
    blocks: dict[tuple[MetaPath, int], list[csr_array]] = {}
    for seed in seeds:
        sample = partial(sampler.sample, seed=seed, padded=False)
        for instances in in_parts(sample, roots, _ROOTS_PER_PASS):
            for path, found in instances.items():
                counts[path].append(found.count)
                shares = _both_shares(found)
                for position in positions[path]:
                    block = _by_node(shares, found, position)
                    blocks.setdefault((path, position), []).append(block)
    for path in positions:
        count = torch.cat(counts[path]).view(len(seeds), -1).float()
        reach = {
            position: _merge(blocks.pop((path, position)), len(seeds))
            for position in positions[path]
        }
        yield path, Pool(reach, count.sign().mean(dim=0), count.log1p().mean(dim=0))


def _both_shares(found: Instances) -> Tensor:
    """As the parts of a complex number, the two kinds are sorted and summed at once."""
    kinds = instance_shares(found, "instances"), instance_shares(found, "branches")
    return torch.complex(*kinds)


def _by_node(shares: Tensor, found: Instances, position: int) -> csr_array:
    nodes = found.packed.numpy()[:, position].astype(np.int32)
    shape = found.num_roots, found.num_nodes[position]
    return csr_array((shares.numpy(), nodes, found.ptr.int().numpy()), shape=shape)


def _merge(blocks: list[csr_array], num_samples: int) -> Reach:
    """Takes the mean of the samples, whose rows follow one another in `blocks`."""
    stacked = vstack(blocks, format="csr")
    num_roots = stacked.shape[0] // num_samples
    if num_samples > 1:
        stacked = stacked[
            np.arange(stacked.shape[0]).reshape(num_samples, -1).T.ravel()
        ]
    parts = stacked.data / num_samples, stacked.indices, stacked.indptr[::num_samples]
    matrix = csr_array(parts, shape=(num_roots, stacked.shape[1])).tocsc()
    matrix.sum_duplicates()  # Transposing has sorted the entries, in linear time.
    nodes = np.flatnonzero(np.diff(matrix.indptr))
    ptr = np.append(matrix.indptr[nodes], matrix.indptr[-1])
    shares: dict[Mean, Any] = {
        "instances": matrix.data.real.copy(),
        "branches": matrix.data.imag.copy(),
    }
    matrices = {
        mean: csc_array((share, matrix.indices, ptr), shape=(num_roots, len(nodes)))
        for mean, share in shares.items()
    }
    return Reach(matrices, torch.from_numpy(nodes))
