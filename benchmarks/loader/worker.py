"""Runs one of the two loaders, on the graph in a folder."""

import importlib
from itertools import chain, repeat
from pathlib import Path
from platform import python_version
from typing import Any

import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader

from benchmarks.remote import seconds_per_call, serve

Hop = tuple[str, str, str]

_BOUND = 10


def theirs(stores: dict[Any, Any], path: list[Hop], **options: Any) -> Any:
    """It follows incoming edges, so it gets the hops reversed, and nothing else."""
    importlib.import_module("pyg_lib")  # Or PyG would fall back to torch-sparse.
    data, bounds = HeteroData({t: stores[t] for hop in path for t in hop[::2]}), {}
    for hop in path:
        data[hop[::-1]].edge_index = stores[hop]["edge_index"].flip(0)
        bounds[hop[::-1]] = [_BOUND * (hop == other) for other in path]
    return NeighborLoader(data, bounds, path[0][0], disjoint=True, **options)


def ours(stores: dict[Any, Any], path: list[Hop], **options: Any) -> Any:
    from pyg_metapath import MetaPathLoader  # The peer's Python cannot import it.

    return MetaPathLoader(HeteroData(stores), [path], _BOUND, revisit=True, **options)


class Worker:
    def __init__(self, name: str, folder: Path) -> None:
        self._make = {"PyG": theirs, "ours": ours}[name]
        self._stores = torch.load(folder / "graph.pt")

    def set_up(self, threads: int) -> str:
        torch.set_num_threads(threads)
        return f"Python {python_version()}, torch {torch.__version__}"

    def prepare(self, hops: list[list[str]], size: int) -> None:
        path = [(source, relation, end) for source, relation, end in hops]
        loader = self._make(
            self._stores, path, batch_size=size, shuffle=True, drop_last=True
        )
        self._batches = chain.from_iterable(repeat(loader))

    def time(self, calls: int) -> float:
        return seconds_per_call(next, [self._batches] * calls)


if __name__ == "__main__":
    serve(Worker)
