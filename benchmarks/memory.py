"""Measures memory, on Linux."""

import re
import weakref
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

T = TypeVar("T")


def in_new_process(function: Callable[..., T], *args: Any) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def reset_peak() -> int:
    """Returns the resident bytes of this process, from which the peak starts anew."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak()


def peak() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


class LiveTensors(TorchDispatchMode):
    """Follows the bytes of the storages that operators have made and that still live.
    Unlike torch's profiler, it also sees the results of our kernels."""

    def __init__(self) -> None:
        super().__init__()
        self._sizes: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self.peak = 0

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        out = func(*args, **kwargs or {})
        is_new = func is torch.ops.aten.lift_fresh.default  # It wraps a NumPy array.
        given = () if is_new else _storages((args, kwargs))
        self._sizes.update({s: s.nbytes() for s in _storages(out) if s not in given})
        self.peak = max(self.peak, self.held)
        return out

    @property
    def held(self) -> int:
        return sum(self._sizes.values())


def _storages(values: Any) -> list[torch.UntypedStorage]:
    tensors = (
        v for v in tree_leaves(values) if type(v) in (torch.Tensor, torch.nn.Parameter)
    )
    return [t.untyped_storage() for t in tensors if t.layout == torch.strided]


def mib(size: float) -> str:
    return f"{size / 2**20:,.0f}"
