"""The cases to time: a grid on each graph, and sweeps of one thing at a time."""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch_geometric.data import HeteroData

from benchmarks.graphs import load_real
from benchmarks.samplers.arena import Arena, Case
from benchmarks.samplers.lineup import LINEUP
from pyg_metapath import MetaPath, MetaPathSampler
from pyg_metapath.cli.graphs import open_graph
from pyg_metapath.datasets import mag_shaped

MAX_OUTPUT_BYTES = 2**30
_PATIENCE = 1.0  # A peer is left out that would take more seconds than this,
_HOPELESS = 3.0  # and this many times as long as another.

# The grid takes the prefixes of these.
GRID_PATHS = {
    "mag_shaped": "paper-author-paper-field-paper-paper",
    "hetionet_partial": [
        ("compound", "binds", "gene"),
        ("gene", "participates", "pathway"),
        ("pathway", "rev_participates", "gene"),
        ("gene", "rev_associates", "disease"),
        ("disease", "localizes", "anatomy"),
    ],
    "dblp_magnn": "author-paper-term-paper-conference-paper",
}
_SWEPT_PATH, _SWEPT = "paper-author-paper-author", Case(3, 10, 1024, 1)


class Suite(NamedTuple):
    """Cases on one path. `value` is that of the swept setting, if they share one."""

    part: str
    graph: str
    data: HeteroData
    path: MetaPath
    cases: Iterable[Case]
    value: float | None = None


def suites(args: argparse.Namespace) -> Iterator[Suite]:
    for name in args.graphs if "grid" in args.parts else ():
        if name in GRID_PATHS:
            data = mag_shaped() if name == "mag_shaped" else load_real(name)
        else:
            data = open_graph(name, args.out / "data")
        path = MetaPath.parse(args.path or GRID_PATHS[name], data)
        hops = [h for h in args.hops if h <= len(path)]
        grid = product(args.threads, hops, args.bounds, sorted(args.batch_sizes))
        cases = [Case(h, bound, size, threads) for threads, h, bound, size in grid]
        yield Suite("grid", name, data, path, cases)
    if "threads" in args.parts:
        counts = [n for n in (1, 2, 4, 8, 16, 32, 64) if n <= args.cores]
        cases = [_SWEPT._replace(batch_size=16_384, threads=n) for n in counts]
        yield _sweep("threads", mag_shaped(), cases, None)
    for skew in (0.0, 0.5, 1.0, 1.5, 2.0) if "skew" in args.parts else ():
        yield _sweep("skew", mag_shaped(scale=0.25, skew=skew), [_SWEPT], skew)
    for scale in (0.001, 0.01, 0.1, 1.0, 3.0) if "size" in args.parts else ():
        data = mag_shaped(scale=scale)
        yield _sweep("size", data, [_SWEPT], data["writes"].num_edges)


def _sweep(
    part: str, data: HeteroData, cases: list[Case], value: float | None
) -> Suite:
    path = MetaPath.parse(_SWEPT_PATH, data)
    return Suite(part, "mag_shaped", data, path, cases, value)


def run_suite(suite: Suite, pythons: Mapping[str, Path]) -> dict[str, Any]:
    results = []
    expected: dict[Case, dict[str, float]] = {}  # Seconds for each root.
    threads = min(case.threads for case in suite.cases)
    with Arena(suite.data, suite.path, pythons, threads) as arena:
        # Later calls reuse memory that earlier ones freed, so only a first shows all.
        usual = _SWEPT._replace(hops=min(_SWEPT.hops, len(suite.path)), threads=threads)
        for name, first in arena.run(usual, [*pythons]).items():
            arena.builds[name]["call_bytes"] = first["peak_bytes"]
        for case in suite.cases:
            if not _fits(suite, case, arena.batches(case.batch_size)[0]):
                continue
            known = expected.setdefault(case._replace(batch_size=0), {})
            names = [name for name in pythons if _is_worth_running(name, known, case)]
            rivals = arena.run(case, names)
            known |= {
                name: r["seconds"] / case.batch_size for name, r in rivals.items()
            }
            results.append({**case._asdict(), "rivals": rivals})
    about = {key: getattr(suite, key) for key in ("part", "graph", "value")}
    return about | {"path": str(suite.path), "builds": arena.builds, "cases": results}


def _fits(suite: Suite, case: Case, roots: np.ndarray) -> bool:
    path, room = suite.path.prefix(case.hops), MAX_OUTPUT_BYTES // (8 * (case.hops + 1))
    if len(roots) * case.bound**case.hops <= room:
        return True
    sampler = MetaPathSampler(suite.data, [path], case.bound, revisit=True)
    parts = np.array_split(
        roots, max(1, len(roots) // 16) if len(roots) < 4096 else 256
    )
    try:
        slots = (sampler.sample(p, 0, padded=False)[path].num_slots for p in parts)
        return all(len(roots) * count <= room for count in slots)
    except MemoryError:
        return False


def _is_worth_running(name: str, per_root: Mapping[str, float], case: Case) -> bool:
    """Judges by the last, smaller batch."""
    if not LINEUP[name].is_peer or name not in per_root:
        return True
    best = min(seconds for other, seconds in per_root.items() if LINEUP[other].is_peer)
    return per_root[name] <= max(_PATIENCE / case.batch_size, _HOPELESS * best)
