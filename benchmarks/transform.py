"""Times AddSampledMetaPaths against PyG's two transforms, at ten edges for a node."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import AddMetaPaths, AddRandomMetaPaths

from benchmarks.graphs import load_real
from benchmarks.memory import in_new_process, mib, peak, reset_peak
from benchmarks.timing import describe_machine, print_header, print_row
from pyg_metapath import MetaPath, graph
from pyg_metapath.datasets import mag_shaped
from pyg_metapath.transforms import AddSampledMetaPaths

_BOUND = 10
_CASES: dict[str, tuple[Callable[[], HeteroData], str]] = {
    "MAG-shaped, P-A-P": (mag_shaped, "paper-author-paper"),
    "MAG-shaped, P-P-P": (mag_shaped, "paper-paper-paper"),
    "A fiftieth of it, P-F-P": (partial(mag_shaped, scale=0.02), "paper-field-paper"),
    "dblp_magnn, A-P-C-P-A": (
        partial(load_real, "dblp_magnn"),
        "author-paper-conference-paper-author",
    ),
    "hetionet_partial, G-BP-G": (
        partial(load_real, "hetionet_partial"),
        "gene-biological_process-gene",
    ),
}


def _only_path(data: HeteroData, path: MetaPath) -> HeteroData:
    """Stores each hop, since PyG's transforms cannot walk a relation backwards."""
    out = HeteroData({t: {"num_nodes": data[t].num_nodes} for t in path.node_types})
    for hop in path.edge_types:
        out[hop].edge_index = torch.stack(
            [*map(torch.tensor, graph.read_edges(data, hop))]
        )
    return out


def _measure(file: Path, transform: Any, duration: float) -> tuple[float, int, int]:
    """Returns the median seconds, the edges added and the first call's peak."""
    warnings.simplefilter("ignore")
    data = HeteroData.from_dict(torch.load(file))
    seconds: list[float] = []
    before, used = reset_peak(), 0
    while sum(seconds) < duration:
        start = time.perf_counter()
        out = transform(data)
        seconds.append(time.perf_counter() - start)
        used, size = used or peak() - before, out.num_edges - data.num_edges
        del out
    return median(seconds), size, used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="to repeat each for")
    args = parser.parse_args()

    print(describe_machine())
    print_header("Case", "Rival", "Edges, theirs / ours", "ms", "Gain", "Peak MiB")
    gains: dict[str, list[float]] = {}
    for name, (make, text) in _CASES.items():
        data = make()
        path = MetaPath.parse(text, data)
        hops = [list(path.edge_types)]
        pairs: dict[str, tuple[Any, dict[str, Any]]] = {
            "`AddMetaPaths`": (AddMetaPaths, {"max_sample": _BOUND}),
            "`AddRandomMetaPaths`": (AddRandomMetaPaths, {"walks_per_node": _BOUND}),
        }
        with TemporaryDirectory() as folder:
            torch.save(_only_path(data, path).to_dict(), file := Path(folder, "graph"))
            for rival, (kind, option) in pairs.items():
                seconds, size, used = zip(
                    *(
                        in_new_process(
                            _measure, file, transform(hops, **option), args.seconds
                        )
                        for transform in (kind, AddSampledMetaPaths)
                    ),
                    strict=True,
                )
                gains.setdefault(rival, []).append(gain := seconds[0] / seconds[1])
                print_row(
                    name,
                    rival,
                    " / ".join(f"{n:,}" for n in size),
                    " / ".join(f"{1e3 * s:,.1f}" for s in seconds),
                    f"{gain:.1f}x",
                    " / ".join(map(mib, used)),
                )
    for rival, each in gains.items():
        print_row("Geometric mean", rival, "", "", f"{geometric_mean(each):.1f}x", "")


if __name__ == "__main__":
    main()
