"""Has the rivals take turns on one path of one graph."""

import statistics
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from benchmarks.remote import Remote
from benchmarks.samplers.lineup import BARE, DEFAULT, LINEUP, OURS
from benchmarks.samplers.validity import find_fault
from pyg_metapath import MetaPath, graph

_ROOTS_PER_CASE, _MAX_BATCHES = 2**19, 4096
_TURN_SECONDS, _ROUNDS, _CASE_SECONDS = 0.01, 5, 0.6


class Case(NamedTuple):
    hops: int
    bound: int
    batch_size: int
    threads: int


class Arena(ExitStack):
    """Starts the rivals, and has each index the path on `threads` threads.

    Args:
        pythons: The interpreter of each rival.

    Attributes:
        builds: The time and memory that each took for that.
    """

    def __init__(
        self,
        data: HeteroData,
        path: MetaPath,
        pythons: Mapping[str, Path],
        threads: int,
    ) -> None:
        super().__init__()
        self._folder = Path(self.enter_context(TemporaryDirectory()))
        relations, matrices = {}, {}
        for number, hop in enumerate(dict.fromkeys(path.edge_types)):
            edges = np.stack(graph.read_edges(data, hop)).astype(np.int64)
            shape = [graph.count_nodes(data, t) for t in hop[::2]]
            np.save(self._folder / f"{number}.npy", edges)
            relations[hop] = hop, f"{number}.npy", shape
            matrices[hop] = csr_array((np.ones(edges.shape[1], np.int32), edges), shape)
        self._matrices = [matrices[hop] for hop in path.edge_types]
        self._processes, self.builds = {}, {}
        for name, python in pythons.items():
            process = Remote(python, "benchmarks.samplers.worker", name, self._folder)
            self._processes[name] = process
            self.callback(process.close)
            hops = [relations[hop] for hop in path.edge_types]
            self.builds[name] = process.ask("build", hops, threads)

    def batches(self, size: int) -> np.ndarray:
        """Returns many, so that no rival finds the rows of its roots in the cache."""
        count = np.clip(_ROOTS_PER_CASE // size, 2, _MAX_BATCHES)
        num_nodes = self._matrices[0].shape[0]
        return np.random.default_rng(size).integers(num_nodes, size=(count, size))

    def run(self, case: Case, names: list[str]) -> dict[str, dict[str, float]]:
        """Returns, for each rival, the median seconds of a call, half the range of its
        rounds, and the memory that its first call added. We add counts of our rows."""
        batches = self.batches(case.batch_size)
        np.save(self._folder / "roots.npy", batches)
        found, calls = {}, {}
        for name in names:
            ask = self._processes[name].ask
            found[name] = ask("prepare", case.hops, case.bound, case.threads)
            self._check(name, case, batches[0])
            if (seconds := found[name]["seconds"]) < _TURN_SECONDS:
                seconds = ask("time", 1, 8)
            calls[name] = int(np.clip(_TURN_SECONDS / seconds, 1, len(batches)))
            if name in (OURS, DEFAULT):
                counts = ask("count", calls[name])
                found[name] |= dict(zip(("instances", "slots"), counts, strict=True))

        times: dict[str, list[float]] = {name: [] for name in names}
        for turn in range(_ROUNDS):
            for name, own in times.items():
                if turn == 0 or sum(own) * calls[name] < _CASE_SECONDS:
                    first = 1 + turn * calls[name]
                    own.append(self._processes[name].ask("time", first, calls[name]))
        for name, own in times.items():
            spread = (max(own) - min(own)) / 2
            found[name] |= {"seconds": statistics.median(own), "spread": spread}
        return found

    def _check(self, name: str, case: Case, roots: np.ndarray) -> None:
        if name == BARE:  # The same calls are checked where they are joined.
            return
        index = np.load(self._folder / "output.npy")
        fault = find_fault(
            index,
            roots[: len(index)],
            self._matrices[: case.hops],
            case.bound,
            replace="replacement" in LINEUP[name].difference,
            revisit=name != DEFAULT,
        )
        if fault:
            raise SystemExit(f"{name} is wrong for {case}: {fault}")
