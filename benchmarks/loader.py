"""Times `MetaPathLoader` against PyG's `NeighborLoader` with pyg-lib and `disjoint`."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import chain, repeat
from pathlib import Path
from statistics import geometric_mean

import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader

from benchmarks.graphs import MAG_PATHS, load_real
from benchmarks.samplers.lineup import interpreter
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPath, MetaPathLoader, graph
from pyg_metapath.datasets import mag_shaped

_BOUND = 10
_CASES: dict[str, tuple[Callable[[], HeteroData], list[str]]] = {
    "MAG-shaped": (partial(mag_shaped, num_features=128), [*MAG_PATHS.values()]),
    "dblp_gtn": (partial(load_real, "dblp_gtn"), ["author-paper-conference-paper"]),
    "yelp_hahe": (partial(load_real, "yelp_hahe"), ["business-review-keyword-review"]),
}


def neighbor_loader(data: HeteroData, path: MetaPath, size: int) -> NeighborLoader:
    """It follows incoming edges, so it gets the hops reversed, and nothing else."""
    own = HeteroData({t: data[t].to_dict() for t in path.node_types})
    bounds = {}
    for hop in dict.fromkeys(path.edge_types):
        edges = graph.read_edges(data, hop).reversed()
        own[hop[::-1]].edge_index = torch.stack([*map(torch.tensor, edges)])
        bounds[hop[::-1]] = [_BOUND * (hop == other) for other in path.edge_types]
    return NeighborLoader(
        own,
        bounds,
        path.node_types[0],
        batch_size=size,
        shuffle=True,
        drop_last=True,
        disjoint=True,
    )


def measure(name: str, data: HeteroData, path: MetaPath, size: int) -> float:
    ours = MetaPathLoader(
        data, [path], _BOUND, None, size, True, drop_last=True, revisit=True
    )
    theirs, own = (
        chain.from_iterable(repeat(loader))
        for loader in (neighbor_loader(data, path, size), ours)
    )
    rivals = {"PyG": lambda _: next(theirs), "ours": lambda _: next(own)}
    slow, fast = compare(rivals, rounds=5, calls=2 if size > 64 else 10).values()
    rates = (f"{1e3 * size / t.median:,.0f}" for t in (slow, fast))
    initials = "-".join(t[0].upper() for t in path.node_types)
    print_row(name, initials, size, *rates, f"{slow.median / fast.median:.1f}x")
    return slow.median / fast.median


def main() -> None:
    if find_spec("pyg_lib") is None:
        python = interpreter("pyg", Path("build/peers"))
        sys.exit(subprocess.run([python, "-m", "benchmarks.loader"]).returncode)
    print(describe_machine())
    print_header("Graph", "Path", "Roots", "PyG, roots/s", "Ours, roots/s", "Gain")
    gains = []
    for name, (make, paths) in _CASES.items():
        data = make()
        for path in paths:
            gains += [
                measure(name, data, MetaPath.parse(path, data), size)
                for size in (64, 1024)
            ]
    print(f"\nGeometric mean {geometric_mean(gains):.1f}x, worst {min(gains):.1f}x")


if __name__ == "__main__":
    main()
