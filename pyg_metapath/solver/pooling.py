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
    """The share that each root gives each of `nodes`, at one position.

    Attributes:
        nodes: The ascending ids of the nodes that any instance holds there.
    """

    by_instance: csc_array
    by_branch: csc_array
    nodes: Tensor


class Pool(NamedTuple):
    """The instances of one path. Each value is a mean over the samples.

    Attributes:
        reach: By position.
        present: Whether each root has instances.
        count: Their number.
        log_count: The logarithm of one more than their number.
    """

    reach: dict[int, Reach]
    present: Tensor
    count: Tensor  # type: ignore[assignment]
    log_count: Tensor

    def shares(self, position: int, mean: Mean) -> csc_array:
        """Returns :func:`instance_shares`, summed for each root and node."""
        matrix, by_branch, _ = self.reach[position]
        if mean == "sqrt":
            scaled = matrix.data * self.count.sqrt().numpy()[matrix.indices]
            return csc_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
        return by_branch if mean == "branches" else matrix

    def distinct_means(self, position: int) -> list[Mean]:
        first, second, _ = self.reach[position]
        count = self.count[self.count > 0]
        differs: dict[Mean, Any] = {
            "instances": True,
            "branches": np.abs(second.data - first.data).sum() > _ALIKE * len(count),
            "sqrt": count.max() > count.min() * (1 + _ALIKE),
        }
        return [mean for mean in differs if differs[mean]]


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
        means = (values.mean(dim=0) for values in (count.sign(), count, count.log1p()))
        yield path, Pool(reach, *means)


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
    by_instance, by_branch = (
        csc_array((part.copy(), matrix.indices, ptr), shape=(num_roots, len(nodes)))
        for part in (matrix.data.real, matrix.data.imag)
    )
    return Reach(by_instance, by_branch, torch.from_numpy(nodes))
