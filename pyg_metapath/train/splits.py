"""Decides which labelled nodes train, validate and test."""

from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.arrays import as_tensor, select_nodes

_HELD_OUT_SHARE = 0.1
_MASKS = {
    "train": ["train_mask"],
    "val": ["val_mask", "valid_mask", "validation_mask"],
    "test": ["test_mask"],
}


class Split(NamedTuple):
    """Disjoint ids of labelled nodes. `test` may be empty."""

    train: Tensor
    val: Tensor
    test: Tensor


def make_split(
    data: HeteroData, target: str, labelled: Tensor, subset: int | float
) -> Split:
    """Follows the masks that are given, and makes up the rest at random. `subset`
    is the number or the share of the training nodes to keep."""
    given = _read_masks(data, target)
    free = labelled.clone()
    for mask in given.values():
        free &= ~mask
    ids = {name: (mask & labelled).nonzero().view(-1) for name, mask in given.items()}

    train = ids.get("train", free.nonzero().view(-1))
    num_held_out = max(1, round(_HELD_OUT_SHARE * len(train)))
    test, val = ids.get("test", train[:0]), ids.get("val", train[:0])
    if not given:
        test, train = _take_at_random(train, num_held_out)
    if len(val) == 0:
        val, train = _take_at_random(train, num_held_out)
    if len(train) == 0:
        counts = {name: len(nodes) for name, nodes in ids.items()}
        raise ValueError(
            f"No labelled '{target}' node is left to train on: {int(labelled.sum())} "
            f"have a label"
            + (f", and the masks select {counts} of them" if ids else "")
        )
    if isinstance(subset, float):
        subset = max(1, round(subset * len(train)))
    return Split(_take_at_random(train, subset)[0], val, test)


def _take_at_random(nodes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns `count` of the nodes, and the others."""
    shuffled = nodes[torch.randperm(len(nodes))]
    return shuffled[:count].sort().values, shuffled[count:].sort().values


def _read_masks(data: HeteroData, target: str) -> dict[str, Tensor]:
    num_nodes = graph.count_nodes(data, target)
    masks = {}
    for name, keys in _MASKS.items():
        if (key := next((k for k in keys if k in data[target]), None)) is None:
            continue
        label, value = f"data['{target}'].{key}", as_tensor(data[target][key])
        if value.dtype != torch.bool:
            raise TypeError(
                f"{label} must be a boolean mask (got {value.dtype}); use '.bool()' "
                f"on zeros and ones, or torch_geometric.utils.index_to_mask on ids"
            )
        masks[name] = torch.zeros(num_nodes, dtype=torch.bool)
        masks[name][select_nodes(label, value, num_nodes)] = True
    for (a, first), (b, second) in combinations(masks.items(), 2):
        if overlap := int((first & second).sum()):
            raise ValueError(
                f"'{a}_mask' and '{b}_mask' of '{target}' share {overlap} nodes; a "
                f"node may be in one of them only"
            )
    return masks
