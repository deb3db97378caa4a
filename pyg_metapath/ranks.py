"""The processes that work on one job."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch.distributed as dist
from torch import Tensor


def is_launched() -> bool:
    """Tells whether `torchrun`, or the like, started this process beside others."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ


@dataclass(frozen=True)
class Ranks:
    """By default one process, which never communicates. With more, all of them must
    call `agree` and `gather` in the same order."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> Self:
        """Those of torch's default process group, if there is one."""
        if dist.is_available() and dist.is_initialized():
            return cls(dist.get_rank(), dist.get_world_size())
        return cls()

    def share(self, items: Tensor) -> Tensor:
        """Returns this rank's part. The parts are consecutive, and may be empty."""
        return items.tensor_split(self.size)[self.rank]

    def agree[T](self, value: T) -> T:
        """Returns the first rank's value."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def by_first[T](self, work: Callable[[], T]) -> T:
        """Only the first rank does `work`. All get its result, or its error."""
        result: Any = None
        if self.rank == 0:
            try:
                result = work()
            except Exception as error:
                result = error
        if isinstance(result := self.agree(result), Exception):
            raise result
        return result

    def gather[T](self, value: T) -> list[T]:
        """Returns the value of each rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values
