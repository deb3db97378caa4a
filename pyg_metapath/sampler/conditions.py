"""Reads the times and excluded links that one call gives its roots."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyg_metapath import graph
from pyg_metapath.checks import NodeIds, as_ids, check_choice, check_range
from pyg_metapath.graph import EdgeType

Links = tuple[EdgeType, NodeIds]
Scope = Literal["pair", "batch"]

_FROM_SOURCE, _FROM_TARGET = 1, 2  # As in csrc/conditions.h.


def read_links(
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


def crossings(
    link_type: EdgeType, hops: Sequence[tuple[EdgeType, EdgeType]]
) -> list[int]:
    """For each `(hop, stored type)`, tells from which end it could cross a link.

    What goes is the relation's own edges between the pair, and every stored edge
    from the link's target to its source.
    """
    found = []
    for hop, stored in hops:
        own = stored == link_type or graph.are_namesakes(stored, link_type)
        onward = own and stored[::2] == link_type[::2]
        back = stored[::2] == link_type[::-2]
        if hop != stored:
            onward, back = back, onward
        found.append(_FROM_SOURCE * onward + _FROM_TARGET * back)
    return found
