"""Lists the metapaths that a graph's schema allows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sized
from functools import cache, partial

from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.checks import check_int
from pyg_metapath.graph import EdgeType
from pyg_metapath.metapath import MetaPath

MAX_HOPS = 32
MAX_PATHS = 100_000


def enumerate_metapaths(
    data: HeteroData, root_type: str, max_hops: int = 2, *, max_paths: int = MAX_PATHS
) -> list[MetaPath]:
    r"""Lists every metapath of 1 to :obj:`max_hops` hops from :obj:`root_type`.

    A relation is also walked backwards, as :obj:`"rev_<relation>"`, unless the
    graph holds its transposed edges under any name. A symmetric relation is its
    own transpose.

    Args:
        data: The graph.
        root_type: The node type at which all paths start.
        max_hops: The length of the longest paths, at most 32.
        max_paths: More paths than this raise an error before any is built.

    Returns:
        The paths, shortest first and then in the order of the graph's edge types.
    """
    graph.check_node_type(data, root_type)
    max_hops = check_int("max_hops", max_hops, 1, MAX_HOPS)
    max_paths = check_int("max_paths", max_paths, 1)

    onward = cache(partial(hops_from, data))
    ending_at, total = Counter([root_type]), 0
    for _ in range(max_hops):
        before, ending_at = ending_at, Counter()
        for node_type, count in before.items():
            for hop in onward(node_type):
                ending_at[hop[2]] += count
        total += ending_at.total()
    if total > max_paths:
        raise ValueError(
            f"There are {total:,} metapaths of up to {max_hops} hops from "
            f"'{root_type}'; lower 'max_hops' or raise 'max_paths' ({max_paths:,})"
        )

    longest = [MetaPath([hop]) for hop in onward(root_type)]
    paths = list(longest)
    for _ in range(max_hops - 1):
        longest = [
            MetaPath([*path.edge_types, hop])
            for path in longest
            for hop in onward(path.edge_types[-1][2])
        ]
        paths += longest
    return paths


def enumerate_round_trips(
    data: HeteroData, root_type: str, max_hops: int
) -> Iterator[list[MetaPath]]:
    """For 1 to `max_hops` hops in turn, lists the paths that return to `root_type`
    with their last hop and not before."""
    graph.check_node_type(data, root_type)
    onward = cache(partial(hops_from, data))
    underway: list[tuple[EdgeType, ...]] = [()]
    for _ in range(check_int("max_hops", max_hops, 1, MAX_HOPS)):
        options = [onward(hops[-1][2] if hops else root_type) for hops in underway]
        if sum(map(len, options)) > MAX_PATHS:
            raise ValueError(
                f"There are over {MAX_PATHS:,} metapaths of up to {max_hops} hops from "
                f"'{root_type}'; lower 'max_hops'"
            )
        grown = [
            (*a, b) for a, hops in zip(underway, options, strict=True) for b in hops
        ]
        yield [MetaPath(hops) for hops in grown if hops[-1][2] == root_type]
        underway = [hops for hops in grown if hops[-1][2] != root_type]


def hops_within(
    onward: Callable[[str], list[EdgeType]], root_type: str, max_hops: int
) -> list[EdgeType]:
    """Lists the hops on any path of up to `max_hops`, given those from each type."""
    types = [root_type]
    for _ in range(check_int("max_hops", max_hops, 1, MAX_HOPS)):
        hops = [hop for node_type in types for hop in onward(node_type)]
        types = list(dict.fromkeys([root_type, *(dst for _, _, dst in hops)]))
    check_reaches_any(hops, root_type)
    return hops


def check_reaches_any(hops_or_paths: Sized, root_type: str) -> None:
    if not hops_or_paths:
        raise ValueError(f"No relation starts or ends at '{root_type}'")


def hops_from(data: HeteroData, node_type: str) -> list[EdgeType]:
    """Lists the stored relations from a type, and the reverse hops that add any."""
    stored = graph.edge_types(data)
    return [hop for hop in stored if hop[0] == node_type] + [
        graph.reverse_hop(edge_type)
        for edge_type in stored
        if edge_type[2] == node_type
        and graph.reverse_hop(edge_type) not in stored
        and not any(graph.are_mirrors(data, edge_type, other) for other in stored)
    ]
