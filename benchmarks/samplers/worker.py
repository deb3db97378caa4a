"""Runs one rival in a process of its own, on calls that come as lines of JSON."""

import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.memory import peak, reset_peak
from benchmarks.samplers import rivals
from benchmarks.samplers.lineup import LINEUP

_CHECKED_SLOTS = 2**17
_WAKING_SECONDS = 0.01


class Worker:
    def __init__(self, name: str, folder: str) -> None:
        self._entry, self._folder = LINEUP[name], Path(folder)
        importlib.import_module(self._entry.imports)

    def build(self, relations: list[Any], threads: int) -> dict[str, Any]:
        torch.set_num_threads(threads)
        edges = {file: np.load(self._folder / file) for _, file, _ in relations}
        path = [
            rivals.Relation(
                tuple(edge_type), torch.from_numpy(edges[file]), tuple(shape)
            )
            for edge_type, file, shape in relations
        ]
        before, start = reset_peak(), time.perf_counter()
        self._rival: rivals.Rival = getattr(rivals, self._entry.kind)(path)
        seconds = time.perf_counter() - start
        return {
            "seconds": seconds,
            "peak_bytes": peak() - before,
            "torch": torch.__version__,
        }

    def prepare(self, hops: int, bound: int, threads: int) -> dict[str, Any]:
        """Makes a first call, and saves the start of its output for checking."""
        torch.set_num_threads(threads)
        self._roots = torch.from_numpy(np.load(self._folder / "roots.npy")).unbind()
        self._sample = self._rival.sampler(hops, bound)
        before, start = reset_peak(), time.perf_counter()
        out = self._sample(self._roots[0])
        seconds, used = time.perf_counter() - start, peak() - before
        part = (
            out[: max(1, _CHECKED_SLOTS // max(1, out.size(1)))]
            if out.dim() > 1
            else out[:0]
        )
        np.save(self._folder / "output.npy", part.numpy())
        return {"seconds": seconds, "peak_bytes": used}

    def time(self, first: int, calls: int) -> float:
        """Returns the seconds for each call, on the batches from `first` on."""
        sample, batches = self._sample, self._batches(first, calls)
        _wake_threads()
        start = time.perf_counter()
        for roots in batches:
            sample(roots)
        return (time.perf_counter() - start) / calls

    def count(self, calls: int) -> tuple[float, float]:
        """Returns the mean numbers of instances and of slots in a padded tensor."""
        firsts = (self._sample(roots)[:, :, 0] for roots in self._batches(0, calls))
        rows, slots = np.mean(
            [(int((f >= 0).sum()), f.numel()) for f in firsts], axis=0
        )
        return rows, slots

    def _batches(self, first: int, calls: int) -> list[torch.Tensor]:
        return [self._roots[i % len(self._roots)] for i in range(first, first + calls)]


def _wake_threads() -> None:
    """A process that was stopped takes a while to spread its threads over the cores."""
    ones, end = torch.ones(2**17), time.perf_counter() + _WAKING_SECONDS
    while torch.get_num_threads() > 1 and time.perf_counter() < end:
        ones.add_(1)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # DGL prints as it is imported.
    worker = Worker(*sys.argv[1:])
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
