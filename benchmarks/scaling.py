"""Times the sampler on one thread and on all, beside the floor that memory sets."""

import argparse
from functools import partial
from typing import Any

import torch

from benchmarks.graphs import MAG_PATHS
from benchmarks.samplers.floor import write_bandwidth
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPathSampler, enumerate_metapaths
from pyg_metapath.datasets import mag_shaped

_ROUNDS, _CALLS = 7, 3


def draw(
    sampler: MetaPathSampler,
    local: bool,
    roots: torch.Tensor,
    threads: int,
    number: int,
) -> int:
    """Returns the bytes that it wrote."""
    sampler.num_threads = threads
    found = sampler.sample(roots[number], number, padded=not local, relabel=local)
    return sum(x.nbytes for x in found.tensors())


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1024, 32_768])
    args = parser.parse_args(words)
    threads = torch.get_num_threads()
    alone, together = map(write_bandwidth, (1, threads))
    print(describe_machine())
    print(f"memset: {alone / 1e9:.1f} GB/s on one thread, {together / 1e9:.1f} on all")
    data = mag_shaped(scale=args.scale)
    every = enumerate_metapaths(data, "paper", 2)
    cases: dict[str, tuple[Any, bool]]
    cases = {name: ([path], False) for name, path in MAG_PATHS.items()}
    cases[f"{len(every)} paths, packed and relabelled"] = every, True

    print_header(
        "Paths", "Roots", "One thread, ms", f"{threads}, ms", "Gain", "Over the floor"
    )
    for name, (paths, local) in cases.items():
        sampler = MetaPathSampler(data, paths, 10)

        for size in args.batch_sizes:
            shape = (_ROUNDS + 1) * _CALLS, size
            roots = torch.randint(data["paper"].num_nodes, shape)
            own = partial(draw, sampler, local, roots)
            rivals = {"one": partial(own, 1), "all": partial(own, threads)}
            one, many = compare(rivals, _ROUNDS, _CALLS).values()
            floor = 1e3 * rivals["all"](0) / together
            gain, over = one.median / many.median, many.median / floor
            print_row(name, f"{size:,}", one, many, f"{gain:.1f}x", f"{over:.1f}x")


if __name__ == "__main__":
    main()
