"""Time and memory on the MAG-shaped graph, with every path of up to two hops."""

import argparse
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import torch
from torch_geometric.data import HeteroData

from benchmarks.memory import in_new_process, mib, peak, reset_peak
from benchmarks.timing import describe_machine, print_header, print_row
from examples.multi_process import load, prepare
from pyg_metapath import MetaPathLoader, MetaPathSampler, enumerate_metapaths, fit
from pyg_metapath.datasets import mag_shaped
from pyg_metapath.nn import GraphMSE

_BATCH_SIZE = 128  # That of `fit`.


def _write_graph(folder: Path, scale: float) -> int:
    """Returns the bytes of its edges and features."""
    data = mag_shaped(scale=scale, num_features=128)
    prepare(folder, data)
    return sum(
        t.nbytes for t in [*data.edge_index_dict.values(), *data.x_dict.values()]
    )


def _loader(data: HeteroData, **options: object) -> MetaPathLoader:
    paths = enumerate_metapaths(data, "paper", max_hops=2)
    return MetaPathLoader(data, paths, 10, None, _BATCH_SIZE, True, **options)  # type: ignore[arg-type]


def _epoch(folder: Path) -> tuple[int, float, int]:
    """Returns the roots, the seconds and the peak beyond an idle process."""
    idle = reset_peak()
    data = load(folder, mmap=False)
    start = time.perf_counter()
    loader = _loader(data)
    model = GraphMSE.from_data(data, loader.metapaths, 349)
    optimizer = torch.optim.Adam(model.parameters(), 0.002, fused=True)
    for batch in loader:
        y = batch["paper"].y[: batch["paper"].batch_size]
        model.loss(batch.x_dict, batch.instances, y).backward()
        optimizer.step()
        optimizer.zero_grad()
    return data["paper"].num_nodes, time.perf_counter() - start, peak() - idle


def epoch() -> None:
    sizes = "Graph and features, MiB", "Peak, MiB", "Ratio", "Peak bytes per root"
    print_header("Papers", "Seconds", "Roots per second", *sizes)
    for scale in (0.1, 1.0):
        with TemporaryDirectory() as folder:
            size = in_new_process(_write_graph, Path(folder), scale)
            roots, seconds, used = in_new_process(_epoch, Path(folder))
        speed = f"{roots:,}", f"{seconds:.0f}", f"{roots / seconds:,.0f}"
        print_row(
            *speed, mib(size), mib(used), f"{used / size:.2f}", f"{used // roots:,}"
        )


def _second_worker(folder: Path, method: str) -> int:
    """Returns the most private memory that either of two workers has."""
    loader = _loader(
        load(folder, mmap=False), num_workers=2, multiprocessing_context=method
    )
    return max(
        child.memory_full_info().uss
        for _ in islice(loader, 200)
        for child in psutil.Process().children()
    )


def _rank(folder: Path) -> None:
    data = load(folder)
    place = torch.arange(data["paper"].num_nodes) % 100
    data["paper"].train_mask, data["paper"].val_mask = place < 5, place == 5
    fit(
        data,
        "paper",
        index=folder / "graph.index",
        pretrain_epochs=1,
        epochs=1,
        progress=False,
    )


def _most_private(command: list[str], count: int) -> int:
    """Watches a command while `count` of its descendants run."""
    process, most = (
        psutil.Popen([sys.executable, *command], stderr=subprocess.DEVNULL),
        0,
    )
    while process.poll() is None:
        time.sleep(0.02)
        try:
            sizes = [child.memory_full_info().uss for child in process.children()]
        except psutil.Error:  # One has just ended.
            continue
        most = max(most, min(sizes) if len(sizes) == count else 0)
    if process.returncode != 0:
        raise SystemExit(f"{command} failed")
    return most


def sharing() -> None:
    ranks = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        "-m",
        "benchmarks.large",
    ]
    with TemporaryDirectory() as folder:
        size = in_new_process(_write_graph, Path(folder), 1.0)
        idle = _most_private([*ranks, "idle"], 2)
        cases = {
            "Forked worker": (in_new_process(_second_worker, Path(folder), "fork"), 0),
            "Spawned worker": (
                in_new_process(_second_worker, Path(folder), "spawn"),
                idle,
            ),
            "Rank of `fit`": (
                _most_private([*ranks, "rank", f"--folder={folder}"], 2),
                idle,
            ),
        }
    print_header(
        "Second process", "Private MiB", "Idle MiB", f"Added, of {mib(size)} MiB"
    )
    for name, (used, base) in cases.items():
        print_row(name, mib(used), mib(base), f"{(used - base) / size:.1%}")


def huge_relation() -> None:
    """Needs 9 GiB, for the index: pages of zeros in the input take no memory."""
    size, tail = 2**31 + 1000, 2000
    edges = np.zeros((2, size), np.int32)
    edges[:, -tail:] = np.stack([1 + np.arange(tail) // 4, np.arange(tail)])
    data = HeteroData(a={"num_nodes": 1 + tail // 4}, b={"num_nodes": tail})
    data["a", "to", "b"].edge_index = edges
    start = time.perf_counter()
    found = MetaPathSampler(data, ["a-b"], 4).sample(range(1, 1 + tail // 4))["a-b"]
    right = np.array_equal(found.packed.numpy(), edges[:, -tail:].T)
    print_header("Edges", "Seconds", "Peak MiB", "The last rows are right")
    print_row(f"{size:,}", f"{time.perf_counter() - start:.0f}", mib(peak()), right)


def main() -> None:
    cases = {"epoch": epoch, "sharing": sharing, "huge-relation": huge_relation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "case", choices=[*cases, "idle", "rank"], metavar="|".join(cases)
    )
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case == "idle":
        time.sleep(5)
    elif args.case == "rank":
        _rank(args.folder)
    else:
        print(describe_machine())
        cases[args.case]()


if __name__ == "__main__":
    main()
