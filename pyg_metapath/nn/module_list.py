"""A `ModuleList` whose items keep their type for the type checker."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from torch.nn import Module, ModuleList


class ListOf[M: Module](ModuleList):
    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[M]: ...
        def __getitem__(self, index: Any) -> Any: ...
