"""Describes a call of `fit`, so that ranks and checkpoints can tell if it is theirs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.enumeration import hops_from, hops_within
from pyg_metapath.files import digest
from pyg_metapath.metapath import MetaPath, hops_of
from pyg_metapath.ranks import Ranks
from pyg_metapath.train.recipe import Recipe
from pyg_metapath.train.splits import Split


def describe_job(
    data: HeteroData,
    target: str,
    recipe: Recipe,
    paths: Sequence[MetaPath] | None,
    max_hops: int | None,
    y: Tensor,
    split: Split,
) -> dict[str, Any]:
    """The keys name the parts in errors. It reads all edges and features that `paths`,
    or any that may be chosen, can reach."""
    if paths is None:
        hops = hops_within(partial(hops_from, data), target, recipe.hop_limit(max_hops))
    else:
        hops = hops_of(paths)
    edges = [recipe.contents.fingerprint(data, hop) for hop in hops]
    x_dict = graph.read_features(data, graph.end_types(hops))
    labels = y[torch.cat([split.train, split.val])]
    return {
        "model": type(recipe).__name__,
        **recipe.describe(),
        "metapaths": [max_hops, *(path.edge_types for path in paths or ())],
        "labels or split": [*map(_hash, [*split, labels])],
        "graph": [*edges, *map(_hash, x_dict.values())],
    }


def check_agreement(ranks: Ranks, job: dict[str, Any]) -> None:
    for other in ranks.gather(job):
        if name := first_difference(job, other):
            raise ValueError(
                f"The ranks differ in their {name}; give 'fit' the same job on each, "
                f"or distributed=False to let each run its own"
            )


def first_difference(a: Mapping[str, Any], b: Mapping[str, Any]) -> str | None:
    return next((name for name in a if a[name] != b.get(name)), None)


def _hash(x: Tensor) -> str:
    if x.layout != torch.strided:
        x = x.to_sparse_coo().coalesce()
        return _hash(x.indices()) + _hash(x.values())
    x = x.view(torch.int16) if x.dtype == torch.bfloat16 else x  # NumPy lacks that.
    return digest([x.numpy(force=True)])
