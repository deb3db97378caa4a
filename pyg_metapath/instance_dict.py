"""A dictionary of instances that knows each metapath by all of its names."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath, MetaPathLike


class InstanceDict(dict[MetaPath, Instances]):
    r"""Maps each :class:`MetaPath` to its :class:`Instances`.

    A path can also be looked up in the form in which it was given, by its triples,
    by its :obj:`str()`, or as :obj:`"a-b-c"` if no other path has those types.
    """

    def __init__(
        self,
        items: Iterable[tuple[MetaPath, Instances]] = (),
        aliases: Mapping[Hashable, MetaPath] | None = None,
    ) -> None:
        super().__init__(items)
        self._aliases = aliases or {}

    def __getitem__(self, key: MetaPathLike) -> Instances:
        return super().__getitem__(self._resolve(key))

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._resolve(key))

    def __missing__(self, key: object) -> Instances:
        raise KeyError(f"{key!r} is not among the paths {[str(p) for p in self]}")

    def get(self, key: MetaPathLike, default: Any = None) -> Any:
        return super().get(self._resolve(key), default)

    def apply(self, func: Callable[[Tensor], Tensor]) -> "InstanceDict":
        r"""Returns a copy with :obj:`func` applied once to each tensor."""
        func = once_per_tensor(func)
        items = ((path, instances.apply(func)) for path, instances in self.items())
        return InstanceDict(items, self._aliases)

    def to(self, device: Any, non_blocking: bool = False) -> "InstanceDict":
        r"""Returns a copy on :obj:`device`."""
        return self.apply(lambda x: x.to(device=device, non_blocking=non_blocking))

    def _resolve(self, key: Any) -> Any:
        if isinstance(key, MetaPath):
            return key
        key = _freeze(key)
        return self._aliases.get(key, key)


def make_aliases(
    given: Sequence[MetaPathLike], resolved: Sequence[MetaPath]
) -> dict[Hashable, MetaPath]:
    """Maps the other names of the `resolved` paths to them."""
    short = {path: "-".join(path.node_types) for path in resolved}
    uses = Counter(short.values())
    return {
        **{name: path for path, name in short.items() if uses[name] == 1},
        **{name: path for path in resolved for name in (path.edge_types, str(path))},
        **dict(zip(map(_freeze, given), resolved, strict=True)),
    }


def once_per_tensor(func: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Memoises by identity, so that a tensor which paths share is moved once."""
    seen: dict[int, tuple[Any, Any]] = {}

    def wrapper(value: Any) -> Any:
        if id(value) not in seen:
            seen[id(value)] = value, func(value)  # Holding it keeps its id unique.
        return seen[id(value)][1]

    return wrapper


def _freeze(key: Any) -> Any:
    return tuple(map(_freeze, key)) if isinstance(key, list | tuple) else key
