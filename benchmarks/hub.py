"""Times a draw from one node as its degree grows."""

from functools import partial

import torch

from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPathSampler
from tests.graphs import AB, BA, make_graph

_NUM_ROOTS = 4096
_DEGREES = (100, 10_000, 1_000_000)


def make_sampler(degree: int) -> MetaPathSampler:
    """Every root leads to one hub, from which it draws 10 of `degree` edges."""
    data = make_graph({"a": max(degree, _NUM_ROOTS), "b": 1}, {})
    for hop, size, row in [(AB, _NUM_ROOTS, 0), (BA, degree, 1)]:
        data[hop].edge_index = torch.zeros(2, size, dtype=torch.int64)
        data[hop].edge_index[row] = torch.arange(size)
    return MetaPathSampler(data, ["a-b-a"], num_neighbors=10, num_threads=1)


def main() -> None:
    print(describe_machine())
    roots = torch.arange(_NUM_ROOTS)
    samplers = {f"{degree:,}": make_sampler(degree) for degree in _DEGREES}
    times = compare(
        {name: partial(sampler.sample, roots) for name, sampler in samplers.items()},
        calls=100,
    )
    print_header("Degree", f"{_NUM_ROOTS:,} draws of 10, ms")
    for name, timing in times.items():
        print_row(name, timing)


if __name__ == "__main__":
    main()
