"""Estimates the size of a sample without drawing it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyg_metapath.index.csr import Csr

_MAX_ROOTS, _WALKS_PER_ROOT = 2048, 32


class Estimate(NamedTuple):
    r"""What sampling one metapath would give.

    Attributes:
        num_instances: The expected number of instances.
        packed_bytes: The expected size of :attr:`Instances.packed` and its edge ids.
        max_padded_bytes: The most that :attr:`Instances.index` and its edge ids take.
    """

    num_instances: int
    packed_bytes: int
    max_padded_bytes: int


def mean_instances(
    hops: Sequence[tuple[Csr, int]], roots: NDArray[Any], cap: float
) -> float:
    """Follows random walks over `(index, λ)` pairs. The product of the fan-outs that
    a walk meets is an unbiased estimate of its root's instances (Knuth, 1975)."""
    if len(roots) == 0:
        return 0
    rng = np.random.default_rng(0)
    if len(roots) > _MAX_ROOTS:
        roots = rng.choice(roots, _MAX_ROOTS, replace=False)
    node = roots.repeat(_WALKS_PER_ROOT)
    product, walk = np.ones(len(node)), np.arange(len(node))
    for csr, bound in hops:
        first = csr.rowptr[node]
        degree = csr.rowptr[node + 1] - first
        product[walk] *= degree.clip(max=bound)
        walk, first, degree = (values[degree > 0] for values in (walk, first, degree))
        node = csr.col[first + rng.integers(degree)]
    return product.reshape(len(roots), -1).mean(axis=1).clip(max=cap).mean()
