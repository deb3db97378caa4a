"""The graphs that benchmarks run on."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch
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
MAG_PATHS = {
    "P-A-P": "paper-author-paper",
    "P-A-P-A": "paper-author-paper-author",
    "P-F-P-A": "paper-field-paper-author",
    "P-P-P-P": "paper-paper-paper-paper",
}
# The hops, λ and encoder that GraphMSE's authors chose.
PAPER_SETTINGS: dict[str, dict[str, Any]] = {
    "acm_gtn": {"max_hops": 1, "num_neighbors": 8},
    "dblp_gtn": {"max_hops": 3, "num_neighbors": 10},
    "imdb_gtn": {"max_hops": 2, "num_neighbors": 5, "hidden_channels": 256},
}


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
