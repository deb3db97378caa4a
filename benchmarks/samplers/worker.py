"""Runs one sampler, on the edges and roots in a folder."""

import importlib
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.memory import peak, reset_peak
from benchmarks.remote import seconds_per_call, serve
from benchmarks.samplers import rivals
from benchmarks.samplers.lineup import LINEUP

_CHECKED_SLOTS = 2**17


class Worker:
    def __init__(self, name: str, folder: Path) -> None:
        self._entry, self._folder = LINEUP[name], folder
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
        return seconds_per_call(self._sample, self._batches(first, calls))

    def count(self, calls: int) -> tuple[float, float]:
        """Returns the mean numbers of instances and of slots in a padded tensor."""
        firsts = (self._sample(roots)[:, :, 0] for roots in self._batches(0, calls))
        rows, slots = np.mean(
            [(int((f >= 0).sum()), f.numel()) for f in firsts], axis=0
        )
        return rows, slots

    def _batches(self, first: int, calls: int) -> list[torch.Tensor]:
        return [self._roots[i % len(self._roots)] for i in range(first, first + calls)]


if __name__ == "__main__":
    serve(Worker)
