"""Measures how fast this machine can write memory."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

_BYTES, _ROUNDS = 2**30, 5


def write_bandwidth(threads: int) -> float:
    """Returns the best bytes per second of `memset` on pages that are in place."""
    parts = np.array_split(np.ones(_BYTES, np.uint8), threads)
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_ROUNDS):
            start = time.perf_counter()
            [*pool.map(lambda p: ctypes.memset(p.ctypes.data, 255, p.size), parts)]
            times.append(time.perf_counter() - start)
    return _BYTES / min(times)
