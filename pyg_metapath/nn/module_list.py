"""A `ModuleList` whose items keep their type for the type checker."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from torch.nn import Module, ModuleList

M = TypeVar("M", bound=Module)


class ListOf(ModuleList, Generic[M]):
    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[M]: ...
        def __getitem__(self, index: Any) -> Any: ...
