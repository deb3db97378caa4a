"""Times both layers, forward and backward, against their textbook forms."""

import argparse
import copy
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from statistics import geometric_mean
from typing import Any

import torch
from torch.nn import Module

from benchmarks.graphs import MAG_PATHS, TARGETS, load_real
from benchmarks.memory import LiveTensors, mib
from benchmarks.textbook import TextbookConv
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPath, MetaPathLoader, enumerate_metapaths
from pyg_metapath.datasets import mag_shaped, planted_graph
from pyg_metapath.nn import GraphMSEConv, HAHEConv

# The graph, the most hops, and the roots in a batch.
_CASES = [
    ("dblp_gtn", 3, 128),
    ("acm_gtn", 2, 128),
    ("imdb_gtn", 3, 128),
    ("mag_shaped", 2, 128),
    ("mag_shaped_deep", 3, 128),
    ("planted", 3, 512),
]
_CHANNELS, _HIDDEN, _BATCHES = 120, 256, 2
_GPU_CALLS = 10  # In a round, so that the wait at its end weighs little.


@cache
def load(name: str) -> tuple[Any, str]:
    if name.startswith("mag_shaped"):
        return mag_shaped(num_features=128), "paper"
    if name == "planted":
        return planted_graph(20_000)[0], "author"
    return load_real(name), TARGETS[name]


def pairs(name: str, hops: int, size: int) -> Iterator[tuple[str, Module, Module, Any]]:
    """Yields a kind of layer, its textbook form, ours, and a loader for them."""
    data, target = load(name)
    paths = enumerate_metapaths(data, target, hops)
    if name == "mag_shaped_deep":
        paths = [MetaPath.parse(path, data) for path in MAG_PATHS.values()]
    loader = MetaPathLoader(data, paths, 10, batch_size=size, shuffle=True)
    widths = {t: x.size(1) for t, x in data.x_dict.items()}
    for kind, hidden in {"GraphMSE, linear": [], "GraphMSE, hidden": [_HIDDEN]}.items():
        conv = GraphMSEConv(widths, _CHANNELS, paths, hidden)
        yield kind, TextbookConv(conv), conv, loader
    paths = [p for p in paths if p.node_types[-1] == target and len(p) <= 2]
    loader = MetaPathLoader(data, paths, 100, None, size, True, distinct_ends=True)
    fused = HAHEConv(widths[target], 128, paths)
    unfused = copy.deepcopy(fused)
    unfused.fuse = False
    yield "HAHE", unfused, fused, loader


def stepper(layer: Module, batches: list[Any]) -> Callable[[int], torch.Tensor]:
    def step(number: int) -> torch.Tensor:
        batch = batches[number % len(batches)]
        # A new view of the instances, which keeps nothing that an earlier step derived.
        out = layer(batch.x_dict, batch.instances.apply(lambda x: x))
        out.sum().backward()
        layer.zero_grad()
        return out.detach()

    return step


def peak_bytes(step: Callable[[int], object], device: torch.device) -> int:
    """Returns the most that tensors hold during a step, beyond what they did before."""
    if device.type == "cuda":
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        step(0)
        return torch.cuda.max_memory_allocated() - before
    with LiveTensors() as tensors:
        step(0)
    return tensors.peak


def measure(cases: list[tuple[str, int, int]], device: torch.device) -> None:
    calls = _BATCHES if device.type == "cpu" else _GPU_CALLS
    print_header(
        "Graph",
        "Layer",
        "Roots",
        "Paths",
        "Instances",
        "Textbook, ms",
        "Ours, ms",
        "Gain",
        "Peak MiB",
    )
    gains: dict[str, list[tuple[float, float]]] = {}
    for name, hops, size in cases:
        for kind, *layers, loader in pairs(name, hops, size):
            batches = [batch.to(device) for batch in islice(loader, _BATCHES)]
            theirs, ours = (stepper(layer.to(device), batches) for layer in layers)
            torch.testing.assert_close(ours(0), theirs(0), atol=1e-2, rtol=1e-3)
            times = compare({"textbook": theirs, "ours": ours}, rounds=5, calls=calls)
            gain = times["textbook"].median / times["ours"].median
            memory = [peak_bytes(step, device) for step in (theirs, ours)]
            gains.setdefault(kind, []).append((gain, memory[1] / memory[0]))
            found = batches[0].instances.values()
            roots = f"{len(batches[0].instances.roots):,}"
            count = f"{sum(own.num_instances for own in found):,}"
            peaks = " / ".join(map(mib, memory))
            print_row(
                name,
                kind,
                roots,
                len(found),
                count,
                *times.values(),
                f"{gain:.1f}x",
                peaks,
            )
    print_header("Layer", "Mean gain", "Worst", "Mean share of memory", "Worst")
    for kind, own in gains.items():
        speed, share = zip(*own, strict=True)
        print_row(
            kind,
            f"{geometric_mean(speed):.1f}x",
            f"{min(speed):.1f}x",
            f"{geometric_mean(share):.0%}",
            f"{max(share):.0%}",
        )


def main() -> None:
    names = [name for name, *_ in _CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=names, default=names)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument(
        "--factors", nargs="+", type=int, default=[1], help="for the batch sizes"
    )
    args = parser.parse_args()
    print(describe_machine())
    torch.manual_seed(0)
    for factor in args.factors:
        cases = [
            (n, hops, size * factor) for n, hops, size in _CASES if n in args.graphs
        ]
        measure(cases, args.device)


if __name__ == "__main__":
    main()
