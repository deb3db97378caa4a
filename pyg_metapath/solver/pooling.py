"""Averages what the instances of a path hold, for each labelled root."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array, vstack
from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath
from pyg_metapath.sampler import MetaPathSampler
from pyg_metapath.sampler.base import in_parts

_ROOTS_PER_PASS = 512


class Reach(NamedTuple):
    """Where each root's instances are at one position.

    Attributes:
        matrix: The share of a root's instances that hold each of `nodes`.
        nodes: The ascending ids of the nodes that any instance holds.
    """

    matrix: csc_array
    nodes: Tensor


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
                for position in positions[path]:
                    block = _shares(found, position)
                    blocks.setdefault((path, position), []).append(block)
    for path in positions:
        count = torch.cat(counts[path]).view(len(seeds), -1).float()
        reach = {
            position: _merge(blocks.pop((path, position)), len(seeds))
            for position in positions[path]
        }
        yield path, Pool(reach, count.sign().mean(dim=0), count.log1p().mean(dim=0))


def _shares(found: Instances, position: int) -> csr_array:
    count = found.count.numpy()
    share = (1 / count.clip(min=1)).astype(np.float32).repeat(count)
    nodes = found.packed.numpy()[:, position].astype(np.int32)
    shape = found.num_roots, found.num_nodes[position]
    return csr_array((share, nodes, found.ptr.int().numpy()), shape=shape)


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
    matrix = csc_array(
        (matrix.data, matrix.indices, ptr), shape=(num_roots, len(nodes))
    )
    return Reach(matrix, torch.from_numpy(nodes))
