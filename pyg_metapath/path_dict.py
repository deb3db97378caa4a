"""A dictionary that knows each metapath by all of its names."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from pyg_metapath.metapath import MetaPath, MetaPathLike, list_metapaths


class PathDict[V](dict[MetaPath, V]):
    r"""A dictionary by :class:`MetaPath`.

    A path can also be looked up in the form in which it was given, by its triples,
    by its :obj:`str()`, or by its pairs or :obj:`"a-b-c"` if no other path has those
    types.
    """

    __slots__ = ("_aliases",)

    def __init__(
        self,
        items: Iterable[tuple[MetaPath, V]] = (),
        aliases: Mapping[Hashable, MetaPath] | None = None,
    ) -> None:
        dict.__init__(self, items)
        self._aliases = aliases or make_aliases([*self], [*self])

    def __getitem__(self, key: MetaPathLike) -> V:
        path: Any = key if type(key) is MetaPath else self._resolve(key)
        return dict.__getitem__(self, path)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._resolve(key))

    def __missing__(self, key: object) -> V:
        raise KeyError(f"{key!r} is not among the paths {[str(p) for p in self]}")

    def get(self, key: MetaPathLike, default: Any = None) -> Any:
        return super().get(self._resolve(key), default)

    def _resolve(self, key: Any) -> Any:
        if isinstance(key, MetaPath):
            return key
        key = _freeze(key)
        return self._aliases.get(key, key)


def make_aliases(
    given: Sequence[MetaPathLike], resolved: Sequence[MetaPath]
) -> dict[Hashable, MetaPath]:
    """Maps the other names of the `resolved` paths to them."""
    uses = Counter(path.node_types for path in set(resolved))
    aliases: dict[Hashable, MetaPath] = {}
    for path in resolved:
        aliases[path.edge_types] = aliases[str(path)] = path
        if uses[types := path.node_types] == 1:
            aliases["-".join(types)] = aliases[tuple(pairwise(types))] = path
    return aliases | dict(zip(map(_freeze, given), resolved, strict=True))


def positions_of(
    chosen: Iterable[MetaPathLike], among: Sequence[MetaPath]
) -> list[int]:
    positions = PathDict((path, i) for i, path in enumerate(among))
    return sorted({positions[path] for path in list_metapaths(chosen)})


def _freeze(key: Any) -> Any:
    return tuple(map(_freeze, key)) if isinstance(key, list | tuple) else key
