"""Times rivals in turn, so that drift in the machine hits all of them alike."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch


class Timing(NamedTuple):
    """Milliseconds per call: the median round, and half the interquartile range."""

    median: float
    spread: float

    def __str__(self) -> str:
        return f"{self.median:.3g} ± {self.spread:.2g}"


def compare(
    rivals: Mapping[str, Callable[[int], object]], rounds: int = 9, calls: int = 10
) -> dict[str, Timing]:
    """Calls each rival with the numbers 0, 1, ..., from which it picks its input."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for round_ in range(rounds + 1):  # The first one warms up.
        for name, run in rivals.items():
            start = time.perf_counter()
            for call in range(round_ * calls, (round_ + 1) * calls):
                run(call)
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            times[name].append((time.perf_counter() - start) * 1e3 / calls)
    quartiles = {name: statistics.quantiles(t[1:]) for name, t in times.items()}
    return {
        name: Timing(median, (high - low) / 2)
        for name, (low, median, high) in quartiles.items()
    }


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    found = (
        re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    )
    cpu = found[1] if found else platform.machine()
    if torch.cuda.is_available():
        cpu += f" and {torch.cuda.get_device_name()}"
    return f"{cpu}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
