"""Where `fit` runs: its device, its ranks and its random generators."""

import atexit
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor

from pyg_metapath.ranks import Ranks, is_launched


def choose_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        device = "cuda" if _has_gpus() else "cpu"
    try:
        device = torch.device(device)
    except RuntimeError:
        raise ValueError(
            f"'device' must be 'auto' or a torch device, such as 'cpu' (got {device!r})"
        ) from None
    if device == torch.device("cuda") and is_launched():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"'device' is '{device}', but torch finds no CUDA device of that number"
        )
    return device


def _has_gpus() -> bool:
    """Tells whether there is one for each rank. Those of NCCL cannot share one."""
    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    needed = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if is_launched() else 1
    if 0 < found < needed:
        warnings.warn(
            f"This machine has {needed} ranks but GPUs for {found}, so all use the CPU",
            stacklevel=2,
        )
    return found >= needed


def join_ranks(device: torch.device) -> Ranks:
    """Returns torch's default group, which it starts if `torchrun` launched us."""
    if is_launched() and device.type == "cuda":
        torch.cuda.set_device(device)  # NCCL sends Python objects through it.
    if is_launched() and not dist.is_initialized():
        dist.init_process_group(
            "gloo" if device.type == "cpu" else "cpu:gloo,cuda:nccl"
        )
        group = dist.group.WORLD
        assert group is not None
        atexit.register(_leave_ranks, group._get_backend(torch.device("cpu")))
    return Ranks.current()


def _leave_ranks(gloo: object) -> None:
    """`gloo` outlives the group. Or the group could free it while it holds the GIL,
    and wait forever for its threads, which need the GIL to drop their last tensors."""
    if dist.is_initialized():
        dist.destroy_process_group()


def random_state(device: torch.device) -> list[Tensor]:
    """Returns the state of the CPU's generator, and of that of `device`."""
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    return states


def set_random_state(states: Sequence[Tensor], device: torch.device) -> None:
    torch.set_rng_state(states[0])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(states[1], device)


def set_seed(seed: int, device: torch.device) -> None:
    states = [torch.Generator(d).manual_seed(seed).get_state() for d in ("cpu", device)]
    set_random_state(states, device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds the generators, and restores them after."""
    before = random_state(device)
    set_seed(seed, device)
    try:
        yield
    finally:
        set_random_state(before, device)
