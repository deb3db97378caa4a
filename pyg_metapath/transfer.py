"""Moves batches to a device without making either side wait."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor


def send(x: Tensor, device: torch.device) -> Tensor:
    """Starts a copy from pinned memory, which torch reuses only once it is done."""
    if not (x.is_cpu and device.type == "cuda"):
        return x.to(device)
    return x.to_dense().pin_memory().to(device, non_blocking=True)


def send_ids(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    """Moves int64 CPU tensors whose values fit int32, in one copy of half the size.
    Few calls go to torch, as each gives up the GIL and then contends for it."""
    sizes = [x.numel() for x in tensors]
    narrow = torch.empty(
        sum(sizes), dtype=torch.int32, device="cpu", pin_memory=device.type == "cuda"
    )
    np.concatenate([x.numpy() for x in tensors], axis=None, out=narrow.numpy())
    parts = narrow.to(device, non_blocking=True).long().split(sizes)
    return [
        part if x.dim() == 1 else part.view(x.shape)
        for x, part in zip(tensors, parts, strict=True)
    ]


def prefetch[T](
    batches: Iterator[T], device: torch.device, tensors: Callable[[T], Iterable[Tensor]]
) -> Iterator[T]:
    """Makes each batch in another thread and on another stream while the one before it
    is in use. `tensors` must list all that a batch has on `device`."""
    module = torch.get_device_module(device)
    main = module.current_stream(device)
    side = _side_stream(main.device) if device.type == "cuda" else main
    side.wait_stream(main)

    def fetch() -> T | None:
        if side is not main:  # A new thread starts on GPU 0.
            torch.cuda.set_device(side.device)
        with module.stream(side):
            batch = next(batches, None)
        if batch is not None and side is not main:
            blocks = {x.untyped_storage().data_ptr(): x for x in tensors(batch)}
            for x in blocks.values():
                x.record_stream(main)  # Or the side stream could reuse it too early.
        return batch

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(fetch)
        while (batch := coming.result()) is not None:
            main.wait_stream(side)
            coming = thread.submit(fetch)
            yield batch


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all epochs, as torch keeps freed memory apart for each stream."""
    return torch.cuda.Stream(device)
