"""Makes the labels of a graph follow from one metapath."""

from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from pyg_metapath import MetaPath, graph

_NUM_FEATURES, _NUM_CLASSES = 16, 3


def plant(
    data: HeteroData,
    path: MetaPath,
    seed: int,
    features: bool,
    by_walk: bool = True,
    noise: float = 0.1,
) -> None:
    """Gives every node random values. A root's class is the largest of the first three,
    averaged over the ends of `path` and centred. Roots without instances get none.

    Args:
        features: Whether the values stay in the graph as `x`, or are hidden.
        by_walk: Whether to weigh the ends as a random walk does, or by their instances.
        noise: The share of the labels that are then drawn at random.
    """
    rng = np.random.default_rng(seed)
    values = {
        t: rng.standard_normal((store.num_nodes, _NUM_FEATURES), dtype=np.float32)
        for t, store in data.node_items()
    }
    ends = values[path.node_types[-1]][:, :_NUM_CLASSES]
    votes = np.column_stack([ends, np.ones(len(ends))])
    for hop in reversed(path.edge_types):
        source, target = graph.read_edges(data, hop)
        shape = data[hop[0]].num_nodes, data[hop[2]].num_nodes
        weight = 1 / np.bincount(source)[source] if by_walk else np.ones(len(source))
        votes = csr_array((weight, (source, target)), shape) @ votes
    reached = votes[:, -1] > 0
    votes = votes[:, :-1] / np.where(reached, votes[:, -1], 1)[:, None]
    y = (votes - np.median(votes[reached], axis=0)).argmax(axis=1)
    y = np.where(rng.random(len(y)) < noise, rng.integers(_NUM_CLASSES, size=len(y)), y)
    data[path.node_types[0]].y = torch.from_numpy(np.where(reached, y, -1))
    for node_type, x in values.items() if features else ():
        data[node_type].x = torch.from_numpy(x)


def graph_with_twins(seed: int, num_roots: int = 1500) -> tuple[HeteroData, MetaPath]:
    """Returns a chain of four types, and a path of one to three hops along it.

    Each link of the chain has a twin that shares a third of its edges, and each type
    a relation within itself. So every hop has a decoy, and the path has extensions.
    """
    rng = np.random.default_rng(seed)
    sizes = {
        "a": num_roots,
        "b": num_roots // 2,
        "c": num_roots // 5,
        "d": num_roots // 15,
    }
    data, chain = HeteroData(), []
    for src, dst in pairwise("aabbccdd"):
        data[src].num_nodes = sizes[src]
        source = np.arange(sizes[src]).repeat(rng.integers(1, 6, sizes[src]))
        target, other = rng.integers(sizes[dst], size=(2, len(source)))
        twin = np.where(rng.random(len(source)) < 1 / 3, target, other)
        names = ["near"] if src == dst else rng.permutation(["red", "blue"]).tolist()
        for name, ends in sorted(
            zip(names, (target, twin), strict=False), key=lambda p: p[0]
        ):
            data[src, name, dst].edge_index = torch.from_numpy(np.stack([source, ends]))
        chain += [(src, names[0], dst)] * (src != dst)
    return data, MetaPath(chain[: 1 + seed % 3])
