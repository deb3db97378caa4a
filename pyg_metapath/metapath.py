"""Metapaths, and the shorthands that users write for them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Union

from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.graph import EdgeType

MetaPathLike = Union["MetaPath", str, Sequence[Sequence[str]]]

_MAX_LENGTH = 256


@dataclass(frozen=True, init=False, repr=False)
class MetaPath:
    r"""A sequence of edge types, written root first along outgoing edges.

    Args:
        edge_types: One :obj:`(source, relation, target)` triple for each hop.
            :obj:`(b, "rev_r", a)` walks :obj:`(a, "r", b)` backwards, unless the
            graph stores an edge type of that name.

    Example:
        >>> path = MetaPath([("author", "writes", "paper"), ("paper", "in", "venue")])
        >>> len(path), path.node_types
        (2, ('author', 'paper', 'venue'))
        >>> print(path)
        author -writes-> paper -in-> venue
    """

    edge_types: tuple[EdgeType, ...]
    _hash: int = field(compare=False)

    def __init__(self, edge_types: "MetaPath | Iterable[Sequence[str]]") -> None:
        if isinstance(edge_types, MetaPath):
            edge_types = edge_types.edge_types
        hops = _check_hops(edge_types, sizes=(3,))
        for number, (before, hop) in enumerate(pairwise(hops), start=2):
            if before[-1] != hop[0]:
                raise ValueError(
                    f"Broken chain: hop {number}, {hop}, starts at '{hop[0]}', but "
                    f"the hop before it ends at '{before[-1]}'"
                )
        object.__setattr__(self, "edge_types", hops)
        object.__setattr__(self, "_hash", hash(hops))

    @classmethod
    def parse(cls, path: MetaPathLike, data: HeteroData) -> "MetaPath":
        r"""Resolves any form of a metapath against a graph.

        Args:
            path: A :class:`MetaPath`; a list of triples or :obj:`(source, target)`
                pairs; or a string such as :obj:`"author-paper-author"` or
                :obj:`"author -writes-> paper"`. A hop that names no relation takes
                the one stored relation between its types or, if there is none,
                the one reverse hop.
            data: The graph.
        """
        graph.check_graph(data)
        if not isinstance(path, MetaPath):
            hops: Sequence[tuple[str, ...]]
            if isinstance(path, str):
                hops = _split(path, graph.node_types(data))
            else:
                hops = _check_hops(path, sizes=(2, 3))
            path = cls([_resolve(hop, data) for hop in hops])
        for hop in path.edge_types:
            graph.stored_type(data, hop)
        return path

    @cached_property
    def node_types(self) -> tuple[str, ...]:
        r"""The type of each node on an instance, the root's first."""
        return (self.edge_types[0][0], *(dst for _, _, dst in self.edge_types))

    def prefix(self, num_hops: int) -> "MetaPath":
        r"""Returns the path of the first :obj:`num_hops` hops."""
        return MetaPath(self.edge_types[:num_hops])

    def prefixes(self) -> list["MetaPath"]:
        r"""Lists the paths that this one begins with, from one hop to itself."""
        return [self.prefix(i + 1) for i in range(len(self))]

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return MetaPath, (self.edge_types,)  # Another process hashes differently.

    def __len__(self) -> int:
        return len(self.edge_types)

    def __str__(self) -> str:
        hops = (f" -{relation}-> {dst}" for _, relation, dst in self.edge_types)
        return self.edge_types[0][0] + "".join(hops)

    def __repr__(self) -> str:
        return f"MetaPath({list(self.edge_types)})"


def list_metapaths(metapaths: Iterable[MetaPathLike] | MetaPath) -> list[MetaPathLike]:
    """Lists the given metapaths. A lone `MetaPath` or string is a list of one."""
    given = [metapaths] if isinstance(metapaths, MetaPath | str) else list(metapaths)
    if not given:
        raise ValueError("'metapaths' is empty; at least one metapath is needed")
    return given  # type: ignore[return-value]


def distinct_paths(
    metapaths: Iterable[MetaPathLike] | MetaPath, data: HeteroData | None = None
) -> tuple[MetaPath, ...]:
    """Resolves the paths and drops repeats. Shorthands need the graph."""
    given = list_metapaths(metapaths)
    paths = (MetaPath(p) if data is None else MetaPath.parse(p, data) for p in given)
    return tuple(dict.fromkeys(paths))


def common_root_type(metapaths: Iterable[MetaPath]) -> str:
    root_types = sorted({path.node_types[0] for path in metapaths})
    if len(root_types) != 1:
        raise ValueError(
            f"All metapaths must start at one node type (got {root_types}); use a "
            f"separate sampler and model for each"
        )
    return root_types[0]


def node_types_of(metapaths: Iterable[MetaPath]) -> list[str]:
    """Lists the node types on the paths once each, the root's first."""
    return graph.end_types(hops_of(metapaths))


def hops_of(metapaths: Iterable[MetaPath]) -> list[EdgeType]:
    """Lists the hops of the paths once each."""
    return list(dict.fromkeys(hop for path in metapaths for hop in path.edge_types))


def _check_hops(path: Any, sizes: tuple[int, ...]) -> tuple[tuple[str, ...], ...]:
    if isinstance(path, str):
        raise TypeError(f"Use MetaPath.parse({path!r}, data) to read a string")
    hops = list(path) if isinstance(path, Iterable) else [path]
    if not hops:
        raise ValueError("A metapath needs at least one hop")
    _check_length(len(hops))
    for hop in hops:
        if not (isinstance(hop, tuple | list) and all(isinstance(s, str) for s in hop)):
            raise TypeError(
                f"A metapath is a list of (source, relation, target) triples (got "
                f"{path!r}); 'metapaths' is a list of such lists"
            )
        if len(hop) not in sizes:
            raise ValueError(
                f"Hop {hop!r} must be a (source, relation, target) triple; "
                f"MetaPath.parse also takes (source, target) pairs"
            )
    return tuple(tuple(map(str, hop)) for hop in hops)  # Not NumPy's strings.


def _check_length(num_hops: int) -> None:
    if num_hops > _MAX_LENGTH:
        raise ValueError(f"A metapath may have at most {_MAX_LENGTH} hops")


def _split(text: str, node_types: list[str]) -> list[tuple[str, ...]]:
    if text in node_types:
        raise ValueError(
            f"{text!r} is a node type, not a metapath; 'metapaths' is a list of "
            f"strings such as 'a-b', or of lists of (source, relation, target) triples"
        )
    # Longest first, since the name of a type may itself hold a hyphen.
    names = "|".join(map(re.escape, sorted(node_types, key=len, reverse=True)))
    step = re.compile(
        rf"\s*({names})(?:\s+-(.+?)->|\s*->?)\s*(?=({names})\s*(?:-|$))", re.DOTALL
    )
    hops: list[tuple[str, ...]] = []
    position = 0
    while match := step.match(text, position):
        hops.append(tuple(name for name in match.groups() if name is not None))
        position = match.end()
        _check_length(len(hops))
    if not hops or text[position:].strip() != hops[-1][-1]:
        raise ValueError(
            f"Cannot read the metapath {text!r} from {text[position:]!r} on; join two "
            f"or more of the node types {node_types} with '-' or ' -relation-> '"
        )
    return hops


def _resolve(hop: tuple[str, ...], data: HeteroData) -> tuple[str, ...]:
    if len(hop) == 3:
        return hop
    stored = graph.edge_types(data)
    for options in (stored, [graph.reverse_hop(edge_type) for edge_type in stored]):
        found = [edge_type for edge_type in options if edge_type[::2] == hop]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"The hop from '{hop[0]}' to '{hop[1]}' is ambiguous; name one of "
                f"{found}"
            )
    raise ValueError(
        f"No relation joins '{hop[0]}' and '{hop[1]}'; the graph has {stored}"
    )
