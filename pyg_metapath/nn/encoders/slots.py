"""Orders the positions of all paths by node type, so that one call serves each type."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from pyg_metapath.instances import Instances


class Slot(NamedTuple):
    """A position on a path, counted from its end: -1 is the last node."""

    path: int
    position: int


@dataclass
class Stacked:
    """The instances of all paths.

    Attributes:
        found: Those of each path.
        ptr: Their pointers, of shape `[num_paths, num_roots + 1]`.
        count: Their counts, of shape `[num_paths, num_roots]`.
    """

    found: Sequence[Instances]
    ptr: Tensor
    count: Tensor

    @classmethod
    def of(cls, found: Sequence[Instances]) -> "Stacked":
        ptr = torch.stack([own.ptr for own in found])
        return cls(found, ptr, ptr.diff())

    @property
    def sizes(self) -> list[int]:
        return [own.num_instances for own in self.found]

    @cached_property
    def owners(self) -> Tensor:
        """`path * num_roots + root` for each instance."""
        return torch.repeat_interleave(
            self.count.flatten(), output_size=sum(self.sizes)
        )

    def nodes(self, slots: Sequence[Slot]) -> list[Tensor]:
        return [self.found[path].packed.select(1, position) for path, position in slots]


class Slots(Module):
    """Numbers the encoded positions, type by type.

    Args:
        types: For each path, the types of its encoded nodes.

    Attributes:
        by_type: The slots of each type.
        path: The path of each slot.
        number: The slots of each path from its first encoded node on, and then -1.
    """

    path: Tensor
    number: Tensor

    def __init__(self, types: Sequence[Sequence[str]]) -> None:
        super().__init__()
        self.types = list(types)
        self.by_type: dict[str, list[Slot]] = {}
        for path, own in enumerate(types):
            for position, node_type in enumerate(own, start=-len(own)):
                self.by_type.setdefault(node_type, []).append(Slot(path, position))
        slots = [slot for own in self.by_type.values() for slot in own]
        self._numbers = {slot: i for i, slot in enumerate(slots)}
        width = max(map(len, types))
        number = [(self.of_path(p) + [-1] * width)[:width] for p in range(len(types))]
        self.register_buffer("path", torch.tensor([s.path for s in slots]), False)
        self.register_buffer("number", torch.tensor(number), persistent=False)

    def of_path(self, path: int) -> list[int]:
        return [self._numbers[Slot(path, i)] for i in range(-len(self.types[path]), 0)]

    def by_path[T](self, values: Sequence[T]) -> list[list[T]]:
        """Regroups one value for each slot."""
        return [[values[i] for i in self.of_path(p)] for p in range(len(self.types))]

    def type_numbers(self, num_columns: Sequence[int]) -> list[int]:
        """Numbers the type of each column of each path; -1 if it is not encoded."""
        number = {node_type: i for i, node_type in enumerate(self.by_type)}
        return [
            i
            for size, own in zip(num_columns, self.types, strict=True)
            for i in (*[-1] * (size - len(own)), *map(number.__getitem__, own))
        ]

    def paths_by_type(self) -> tuple[Tensor, ...]:
        return self.path.split([len(own) for own in self.by_type.values()])

    def starts(self, stacked: Stacked) -> Tensor:
        """Returns where, in the nodes of all slots in turn, those of `number` begin."""
        sizes = stacked.ptr[:, -1][self.path]
        return F.pad(sizes.cumsum(0) - sizes, (0, 1), value=-1)[self.number]
