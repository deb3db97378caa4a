"""The graphs that benchmarks run on."""

import os
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch_geometric.data import HeteroData
from torch_geometric.datasets import DBLP, IMDB

DATA_SETTING = "PYG_METAPATH_DATA"
PYG_DATASETS = {"pyg_dblp": DBLP, "pyg_imdb": IMDB}
TARGETS = {
    "dblp_gtn": "author",
    "acm_gtn": "paper",
    "imdb_gtn": "movie",
    "dblp_magnn": "author",
    "imdb_magnn": "movie",
    "yelp_hahe": "business",
    "dblp_hahe_metapaths": "author",
    "imdb_multilabel": "movie",
    "movielens_100k": "movie",
    "pyg_dblp": "author",
    "pyg_imdb": "movie",
}

MAG_NODES = {
    "paper": 736_389,
    "author": 1_134_649,
    "field": 59_965,
    "institution": 8_740,
}
# The number of edges, then the skew of the source's and the target's degrees.
MAG_EDGES = {
    ("author", "writes", "paper"): (7_145_660, 0.5, 0.4),
    ("paper", "cites", "paper"): (5_416_271, 0.3, 0.6),
    ("paper", "has_topic", "field"): (7_505_078, 0.0, 0.8),
    ("author", "affiliated_with", "institution"): (1_043_998, 0.0, 0.7),
}


def mag_shaped(seed: int = 0, scale: float = 1.0, num_features: int = 0) -> HeteroData:
    """Generates a graph with ogbn-mag's sizes and heavy-tailed degrees.

    The two ends of an edge are drawn independently, the node of rank r with weight
    r ** -skew, and ranks are shuffled. Edges come in random order, and repeats stay.
    """
    rng = np.random.default_rng(seed)
    sizes = {name: max(1, int(size * scale)) for name, size in MAG_NODES.items()}

    def draw(node_type: str, count: int, skew: float) -> NDArray[np.int64]:
        weight = rng.permutation(np.arange(1.0, sizes[node_type] + 1) ** -skew)
        degree = rng.multinomial(count, weight / weight.sum())
        return rng.permutation(np.arange(len(degree)).repeat(degree))

    data = HeteroData()
    for (src, relation, dst), (count, *skews) in MAG_EDGES.items():
        ends = [
            draw(node_type, int(count * scale), skew)
            for node_type, skew in zip((src, dst), skews, strict=True)
        ]
        data[src, relation, dst].edge_index = torch.from_numpy(np.stack(ends))
    for node_type, size in sizes.items():
        data[node_type].num_nodes = size
        if num_features:
            x = rng.standard_normal((size, num_features), dtype=np.float32)
            data[node_type].x = torch.from_numpy(x)
    return data


def load_real(name: str) -> HeteroData:
    """Opens `<name>.npz` in the data folder, whose layout is in docs/benchmarks.md,
    or has PyG download its own copy to build/."""
    if name in PYG_DATASETS:
        return PYG_DATASETS[name](str(Path("build", name)))[0]
    if not os.environ.get(DATA_SETTING):
        raise SystemExit(f"Set {DATA_SETTING} to the folder that holds {name}.npz")
    data = HeteroData()
    with np.load(Path(os.environ[DATA_SETTING], f"{name}.npz")) as arrays:
        for key in arrays:
            match key.split("/"):
                case ["num_nodes", node_type]:
                    data[node_type].num_nodes = int(arrays[key])
                case ["edge", src, relation, dst]:
                    edge_index = torch.from_numpy(arrays[key]).long()
                    data[src, relation, dst].edge_index = edge_index
                case ["y", node_type]:
                    data[node_type].y = torch.from_numpy(arrays[key])
                case ["x", node_type, "shape"]:
                    parts = "data", "indices", "indptr"
                    x = scipy.sparse.csr_array(
                        tuple(arrays[f"x/{node_type}/{part}"] for part in parts),
                        shape=tuple(arrays[key]),
                    )
                    data[node_type].x = torch.from_numpy(x.toarray())
    return data


def apply_split(data: HeteroData, target: str, split: int, share: float = 0.2) -> None:
    """Of the labelled nodes, `share` train, 10% validate and the rest test."""
    store = data[target]
    labelled = np.flatnonzero(store.y.view(len(store.y), -1)[:, 0].numpy() >= 0)
    order = np.random.default_rng(split).permutation(labelled)
    num_train, num_val = int(share * len(order)), int(0.1 * len(order))
    parts = np.split(order, [num_train, num_train + num_val])
    for name, ids in zip(("train", "val", "test"), parts, strict=True):
        store[f"{name}_mask"] = torch.from_numpy(np.isin(np.arange(len(store.y)), ids))
