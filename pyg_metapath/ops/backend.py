"""Chooses the kernels for a device."""

import os
import shutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

_MODULES = {"cpu": "pyg_metapath.ops.native", "cuda": "pyg_metapath.ops.triton_kernels"}


def can_fuse(x: Tensor) -> bool:
    """Triton's kernels add with atomics, in no fixed order."""
    if x.dtype != torch.float32 or torch.compiler.is_compiling():
        return False
    if torch._C._are_functorch_transforms_active():  # As in `torch.func.grad`.
        return False
    is_free = not torch.are_deterministic_algorithms_enabled()
    return x.is_cpu or x.is_meta or (x.is_cuda and is_free and _has_triton(x.device))


def kernels(x: Tensor) -> ModuleType:
    return import_module(_MODULES[x.device.type])


@cache
def _has_triton(device: torch.device) -> bool:
    capability = torch.cuda.get_device_capability(device)
    has_tf32 = not torch.version.hip and capability >= (8, 0)
    # Triton compiles its launcher when it is first used.
    has_compiler = "CC" in os.environ or any(map(shutil.which, ("gcc", "clang")))
    return has_tf32 and has_compiler and find_spec("triton") is not None
