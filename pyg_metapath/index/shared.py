"""Arrays in memory that new processes inherit without a copy."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from multiprocessing.context import get_spawning_popen
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.multiprocessing import get_sharing_strategy

_ALIGNMENT = 64


class Part(NamedTuple):
    """A vector within a block of bytes, which torch shared by `strategy`."""

    block: Tensor
    strategy: str
    start: int
    size: int
    dtype: np.dtype[Any]

    @property
    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.block.numpy(), self.dtype, self.size, self.start)

    @property
    def can_be_sent(self) -> bool:
        """Otherwise torch would move the block, and free what `array` points into."""
        return self.block.is_shared() and self.strategy == get_sharing_strategy()


def share(vectors: Sequence[NDArray[Any]]) -> Iterator[Part]:
    """Copies all into one block. Each block takes a file descriptor, and `forkserver`
    hands a process only about 250."""
    sizes = (x.nbytes + -x.nbytes % _ALIGNMENT for x in vectors)
    *starts, total = accumulate(sizes, initial=0)
    block = torch.empty(total, dtype=torch.uint8, device="cpu").share_memory_()
    for x, start in zip(vectors, starts, strict=True):
        part = Part(block, get_sharing_strategy(), start, len(x), x.dtype)
        part.array[:] = x
        yield part


def is_spawning() -> bool:
    """Tells whether what is being pickled is an argument of a new process."""
    return get_spawning_popen() is not None
