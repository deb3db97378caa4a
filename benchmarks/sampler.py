"""Times `sampler.sample` against vectorised torch, and on more threads."""

import argparse
from statistics import geometric_mean

import torch
from torch_geometric.data import HeteroData

from benchmarks.timing import compare, describe_machine, print_header, print_row
from benchmarks.torch_sampler import TorchSampler
from pyg_metapath import MetaPath, MetaPathSampler
from pyg_metapath.datasets import mag_shaped

PATHS = {
    "P-A-P": "paper-author-paper",
    "P-A-P-A": "paper-author-paper-author",
    "P-F-P-A": "paper-field-paper-author",
    "P-P-P-P": "paper-paper-paper-paper",
}


def time_path(
    data: HeteroData, name: str, args: argparse.Namespace
) -> tuple[float, float]:
    """Prints one row, and returns the gains over torch and over one thread."""
    path = MetaPath.parse(PATHS[name], data)
    baseline = TorchSampler(data, path, args.num_neighbors)
    one, many = (
        MetaPathSampler(data, [path], args.num_neighbors, num_threads=threads)
        for threads in (1, args.threads)
    )
    # New roots for each call, so that no rival finds its rows in the cache.
    roots = torch.randint(data["paper"].num_nodes, (3, 200, args.batch_size))
    times = compare(
        {
            "torch": lambda i: baseline.sample(roots[0, i]),
            "one": lambda i: one.sample(roots[1, i], seed=i)[path].index,
            "many": lambda i: many.sample(roots[2, i], seed=i)[path].index,
        },
        rounds=9,
        calls=20,
    )
    gain = times["torch"].median / times["one"].median
    scaling = times["one"].median / times["many"].median
    outputs = one.sample(roots[0, 0], seed=0)[path].index, baseline.sample(roots[0, 0])
    rows = (f"{int((index[:, :, 0] >= 0).sum()):,}" for index in outputs)
    print_row(name, *rows, *times.values(), f"{gain:.1f}x", f"{scaling:.2f}x")
    return gain, scaling


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--num-neighbors", type=int, default=10)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()

    print(describe_machine())
    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = mag_shaped(scale=args.scale)
    print_header(
        "Path",
        "Our rows",
        "Torch's rows",
        "Torch, ms",
        "Ours, ms",
        f"Ours on {args.threads} threads, ms",
        "Over torch",
        "Over one thread",
    )
    gains, scalings = zip(*(time_path(data, name, args) for name in PATHS), strict=True)
    means = f"{geometric_mean(gains):.1f}x", f"{geometric_mean(scalings):.2f}x"
    print_row("Geometric mean", *[""] * 5, *means)


if __name__ == "__main__":
    main()
