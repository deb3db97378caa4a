"""Times refusals, Ctrl-C, and work of ten times the usual size."""

import argparse
import resource
import signal
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch_geometric.data import HeteroData

from benchmarks.memory import mib, peak, reset_peak
from benchmarks.timing import describe_machine, print_header, print_row
from pyg_metapath import EndNodeSampler, MetaPathSampler, enumerate_metapaths, fit
from pyg_metapath.datasets import planted_graph

_HOP = "a", "to", "a"
_SPARE_BYTES, _CPU_SECONDS = 5 * 2**30, 120


def dense_graph(num_relations: int = 1, degree: int = 300) -> HeteroData:
    data = HeteroData(a={"num_nodes": 3000, "y": torch.arange(3000) % 2})
    for name in ["to", *map(str, range(1, num_relations))]:
        edge_index = torch.randint(3000, (2, 3000 * degree))
        data["a", name, "a"].update(
            {"edge_index": edge_index, "w": torch.rand(3000 * degree)}
        )
    return data


def measure(work: Callable[[], object]) -> tuple[str, str]:
    before, start = reset_peak(), time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.3f}", mib(peak() - before)


def refusals() -> None:
    """The process may take a little more than the default `max_bytes`."""
    data, many, huge = dense_graph(), dense_graph(10, degree=1), dense_graph(degree=1)
    huge["a"].num_nodes = 2**31
    wide, paths = (MetaPathSampler(data, [[_HOP] * hops], -1) for hops in (2, 6))
    cases: dict[str, Callable[[], object]] = {
        "A path of 10⁶ hops": partial(MetaPathSampler, data, [[_HOP] * 10**6]),
        "Paths of up to 10⁹ hops": partial(enumerate_metapaths, data, "a", 10**9),
        "20³² paths": partial(enumerate_metapaths, many, "a", 32),
        "Gradient descent on 8,420 paths": partial(
            fit, many, "a", max_hops=3, solver="adam"
        ),
        "2³¹ nodes": partial(MetaPathSampler, huge, [[_HOP]]),
        "10⁶ roots of 90,000 instances": partial(
            wide.sample, torch.arange(10**6) % 3000
        ),
        "One root of 300⁶ instances": partial(paths.sample, [0]),
    }
    with open("/proc/self/statm") as sizes:
        room = int(sizes.read().split()[0]) * resource.getpagesize() + _SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))

    def refuse(work: Callable[[], object]) -> None:
        try:
            work()
        except (MemoryError, ValueError) as error:
            messages.append(str(error))

    messages: list[str] = []
    print_header("Refused", "Seconds", "Peak MiB")
    for name, work in cases.items():
        print_row(name, *measure(partial(refuse, work)))
    print("", *messages, sep="\n")
    if len(messages) < len(cases):
        raise SystemExit("Not all were refused")


def interrupts() -> None:
    """A timer's signal is always pending, and its handler notes when it gets to run."""
    data, times = dense_graph(), list[float]()
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    deep = partial(MetaPathSampler, data, [[_HOP] * 4])
    cases = {
        "2,500 roots, 40,000 instances each": (
            MetaPathSampler(data, "a-a-a", 200),
            2500,
        ),
        "One root, 52M instances": (deep(85), 1),
        "… of which 10M are kept": (deep(85, max_instances=10**7), 1),
        "One root, 24M weighted instances": (deep(70, weight_attr="w"), 1),
        "End nodes of 2,000 roots": (EndNodeSampler(data, [[_HOP] * 4], -1), 2000),
    }
    print_header("Call", "Seconds", "Longest wait for Ctrl-C")
    for name, (sampler, num_roots) in cases.items():
        times[:] = [time.perf_counter()]
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        sampler.sample(range(num_roots))
        signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(time.perf_counter())
        wait = max(later - earlier for earlier, later in pairwise(times))
        print_row(name, f"{times[-1] - times[0]:.1f}", f"{wait:.2f}")


def growth() -> None:
    data, many = dense_graph(degree=20), dense_graph(5, degree=2)
    listed = [path for path in enumerate_metapaths(many, "a", 4) if len(path) == 4]

    def sample(graph: HeteroData, paths: list, bound: int, roots: int) -> None:
        MetaPathSampler(graph, paths, bound).sample(torch.arange(roots) % 3000)

    cases: dict[str, tuple[int, Callable[[int], object]]] = {
        "Roots, with 1,000 instances each": (
            1024,
            partial(sample, data, [[_HOP] * 3], 10),
        ),
        "Hops, at λ = 1 for 65,536 roots": (
            5,
            lambda n: sample(data, [[_HOP] * n], 1, 2**16),
        ),
        "Paths of four hops, at λ = 2 for 512 roots": (
            1000,
            lambda n: sample(many, listed[:n], 2, 512),
        ),
        "Labelled nodes in `fit`": (
            4000,
            lambda n: fit(planted_graph(n)[0], "author", progress=False),
        ),
    }
    print_header(
        "Size of", "Usual", "Seconds", "Peak MiB", "Tenfold: seconds", "Peak MiB"
    )
    for name, (size, work) in cases.items():
        figures = [
            cell for n in (size, 10 * size) for cell in measure(partial(work, n))
        ]
        print_row(name, f"{size:,}", *figures)


def main() -> None:
    parts = {part.__name__: part for part in (refusals, interrupts, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parts[parser.parse_args().part]
    print(describe_machine())
    torch.manual_seed(0)
    part()


if __name__ == "__main__":
    main()
