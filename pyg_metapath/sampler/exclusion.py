"""Reads the links that one call hides from its roots."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.arrays import NodeIds, as_ids, check_range
from pyg_metapath.checks import check_choice
from pyg_metapath.graph import EdgeType

Links = tuple[EdgeType, NodeIds]
Scope = Literal["pair", "batch"]

_FROM_SOURCE, _FROM_TARGET = 1, 2  # As in csrc/conditions.h.


class Excluder:
    """Holds what a sampler must know of its graph to hide links from `hops`."""

    def __init__(self, data: HeteroData, hops: Sequence[EdgeType]) -> None:
        self._hops = [(hop, graph.stored_type(data, hop)) for hop in hops]
        self._relations = graph.edge_types(data)
        self._link_types = {*self._relations, *map(graph.reverse_hop, self._relations)}
        # Only a link that names them makes sizes and edges off the paths matter.
        self._num_nodes: dict[str, int] = {}
        for node_type in graph.node_types(data):
            with suppress(ValueError):
                self._num_nodes[node_type] = graph.count_nodes(data, node_type)
        self._mirrors = set()
        used = {stored for _, stored in self._hops if stored[0] == stored[2]}
        for pair in product(used, self._relations):
            with suppress(TypeError, ValueError):
                if pair[0] != pair[1] and graph.are_mirrors(data, *pair):
                    self._mirrors.add(pair)

    def read(
        self, exclude: Any, scope: Scope, num_roots: int
    ) -> tuple[NDArray[np.int64], list[int]]:
        """Returns the `links` and `crossings` of `_C.Conditions`."""
        link_type, links = _read_links(exclude, scope, num_roots, self._num_nodes)
        if link_type not in self._link_types:
            raise ValueError(
                f"'exclude' names the unknown relation {link_type}; the graph has "
                f"{self._relations}"
            )
        return links, [self._crossing(link_type, *hop) for hop in self._hops]

    def _crossing(self, link_type: EdgeType, hop: EdgeType, stored: EdgeType) -> int:
        """Tells from which end a hop could cross a link. What goes is the relation's
        own edges between the pair, and every stored edge in the other direction."""
        own = (
            stored == link_type
            or (stored, link_type) in self._mirrors
            or graph.are_namesakes(stored, link_type)
            or link_type not in self._relations  # A reverse hop: both ways are other.
        )
        onward = own and stored[::2] == link_type[::2]
        back = stored[::2] == link_type[::-2]
        if hop != stored:
            onward, back = back, onward
        return _FROM_SOURCE * onward + _FROM_TARGET * back


def _read_links(
    exclude: Any, scope: Scope, num_roots: int, num_nodes: dict[str, int]
) -> tuple[EdgeType, NDArray[np.int64]]:
    """Returns the links' type, and the links as `[2, num_groups, group_size]`."""
    check_choice("exclude_scope", scope, ("pair", "batch"))
    match exclude:
        case [[str(src), str(relation), str(dst)], index]:
            links = as_ids("'exclude'", index).astype(np.int64, order="C")
        case _:
            raise TypeError(
                "'exclude' must be a pair of a (source, relation, target) triple and "
                "an edge index"
            )
    for node_type in (src, dst):
        if node_type not in num_nodes:
            raise ValueError(
                f"'exclude' names '{node_type}', but the graph has {list(num_nodes)}"
            )
    if links.ndim not in (2, 3) or len(links) != 2:
        raise ValueError(
            f"'exclude' needs an index of shape [2, num_links] (got "
            f"{list(links.shape)})"
        )
    if scope == "pair" and links.shape[1] != num_roots:
        raise ValueError(
            f"'exclude' needs a link for each of the {num_roots} roots (got "
            f"{links.shape[1]}), or exclude_scope='batch' to hide them all from all"
        )
    for ends, node_type in zip(links, (src, dst), strict=True):
        check_range("'exclude'", ends, num_nodes[node_type])
    num_groups = max(num_roots, 1) if scope == "pair" else 1
    return (src, relation, dst), links.reshape(
        2, num_groups, links[0].size // num_groups
    )
