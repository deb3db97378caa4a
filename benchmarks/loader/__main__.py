"""Times `MetaPathLoader` against PyG's `NeighborLoader` with pyg-lib and `disjoint`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import torch
from torch_geometric.data import HeteroData

from benchmarks.graphs import MAG_PATHS, load_real
from benchmarks.remote import Remote
from benchmarks.samplers.lineup import interpreter
from benchmarks.timing import describe_machine, print_header, print_row
from pyg_metapath import MetaPath, graph
from pyg_metapath.datasets import mag_shaped

_ROUNDS = 9
_CASES: dict[str, tuple[Callable[[], HeteroData], list[str]]] = {
    "MAG-shaped": (partial(mag_shaped, num_features=128), [*MAG_PATHS.values()]),
    "dblp_gtn": (partial(load_real, "dblp_gtn"), ["author-paper-conference-paper"]),
    "yelp_hahe": (partial(load_real, "yelp_hahe"), ["business-review-keyword-review"]),
}


def save(data: HeteroData, texts: list[str], folder: Path) -> list[MetaPath]:
    """Writes the nodes, and the edges that the paths follow, for both workers."""
    paths = [MetaPath.parse(text, data) for text in texts]
    stores = {t: data[t].to_dict() for t in data.node_types}
    for hop in {hop for path in paths for hop in path.edge_types}:
        ends = map(torch.tensor, graph.read_edges(data, hop))
        stores[hop] = {"edge_index": torch.stack([*ends])}
    torch.save(stores, folder / "graph.pt")
    return paths


def measure(name: str, rivals: list[Remote], path: MetaPath, size: int) -> float:
    for rival in rivals:
        rival.ask("prepare", path.edge_types, size)
    calls = 2 if size > 64 else 20
    _warming, *rounds = (
        [rival.ask("time", calls) for rival in rivals] for _ in range(_ROUNDS + 1)
    )
    slow, fast = map(median, zip(*rounds, strict=True))
    rates = (f"{size / seconds:,.0f}" for seconds in (slow, fast))
    initials = "-".join(t[0].upper() for t in path.node_types)
    print_row(name, initials, size, *rates, f"{slow / fast:.1f}x")
    return slow / fast


def main() -> None:
    peers = Path("build/peers")
    pythons = {"PyG": interpreter("pyg", peers), "ours": interpreter(None, peers)}
    print(describe_machine())
    print_header("Graph", "Path", "Roots", "PyG, roots/s", "Ours, roots/s", "Gain")
    gains, versions = [], {}
    for name, (make, texts) in _CASES.items():
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            paths, rivals = save(make(), texts, folder), []
            for rival, python in pythons.items():
                rivals.append(Remote(python, "benchmarks.loader.worker", rival, folder))
                stack.callback(rivals[-1].close)
                versions[rival] = rivals[-1].ask("set_up", torch.get_num_threads())
            gains += [
                measure(name, rivals, path, size)
                for path in paths
                for size in (64, 1024)
            ]
    print(f"\nGeometric mean {geometric_mean(gains):.1f}x, worst {min(gains):.1f}x")
    for rival, version in versions.items():
        print(f"{rival}: {version}")


if __name__ == "__main__":
    main()
