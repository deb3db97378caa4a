"""Decides how many OpenMP threads a native call may use."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from pyg_metapath import _C

# OpenMP ends the process if it cannot start a thread, and more would not help.
_MAX_THREADS = 4 * (os.cpu_count() or 1)
_PF_FORKNOEXEC = 0x40  # From the kernel's include/linux/sched.h.


def usable_threads(requested: int | None) -> int:
    """Returns `requested` or torch's setting, but 1 where more are not safe."""
    count = requested or torch.get_num_threads()
    if count > 1 and not _C.HAS_OPENMP:
        _say_serial()
    if count == 1 or not _C.HAS_OPENMP or _was_forked():
        return 1
    return count if count < _MAX_THREADS else _MAX_THREADS


@contextmanager
def fork_safe() -> Iterator[None]:
    """Keeps torch's own operations to one thread too, if this process is a fork."""
    before = torch.get_num_threads()
    if before == 1 or sys.platform != "linux" or not _was_forked():
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def _say_serial() -> None:
    warnings.warn(
        "pyg_metapath was built without OpenMP, so its extension uses one thread. On "
        "Linux, install it again with a compiler that has OpenMP, such as GCC",
        stacklevel=3,
    )


@cache
def _was_forked() -> bool:
    """Tells whether this process is a fork that has not called `exec` since.

    Such a process inherits OpenMP's pool without its threads, and would wait for
    them for ever. Asking the kernel works even if we are imported after the fork.
    """
    fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    return bool(int(fields[6]) & _PF_FORKNOEXEC)


os.register_at_fork(after_in_child=_was_forked.cache_clear)
