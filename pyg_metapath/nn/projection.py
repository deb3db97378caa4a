"""Applies a first layer to as few nodes as it cheaply can."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from pyg_metapath.nn.compact import compact
from pyg_metapath.rows import CsrRows

# Below this many multiplications, one product beats several smaller ones. The CPU's is
# tuned with benchmarks/layers.py; a GPU does its share in the time of a few launches.
_CHEAP_ON_CPU, _CHEAP_ON_GPU = 2**22, 2**30
_MAX_VALUES = 2**26


def project(
    x: Tensor | CsrRows, weight: Tensor, nodes: Sequence[Tensor], sizes: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields tables, and their rows that in turn give each `x[nodes[i]] @ weight[i]`.

    Args:
        sizes: The lengths of `nodes`, on their device.
    """
    if isinstance(x, Tensor) and _is_cheap_for_all(x, weight, sum(map(len, nodes))):
        flat = torch.cat([*nodes])
        slot = torch.repeat_interleave(sizes, output_size=len(flat))
        yield (x @ weight).flatten(0, 1), flat.add_(slot, alpha=len(x))
        return
    for own, node in zip(weight.unbind(), nodes, strict=True):
        if isinstance(x, CsrRows):
            distinct, rows = compact(node, len(x.ptr) - 1)
            yield x.select(distinct) @ own, rows
        elif x.is_cpu:
            distinct, rows = compact(node, len(x))
            yield x.index_select(0, distinct) @ own, rows
        elif len(node) < len(x):
            yield (
                x.index_select(0, node) @ own,
                torch.arange(len(node), device=x.device),
            )
        else:
            yield x @ own, node


def _is_cheap_for_all(x: Tensor, weight: Tensor, num_used: int) -> bool:
    num_slots, _, channels = weight.shape
    if x.is_cpu:
        return x.numel() * channels <= _CHEAP_ON_CPU
    num_rows = num_slots * len(x)
    is_small = (
        num_rows * channels <= _MAX_VALUES and x.numel() * channels <= _CHEAP_ON_GPU
    )
    return is_small or num_rows <= 2 * num_used
