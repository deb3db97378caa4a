"""The slow, obvious twin of the sampler. It shares no code with the package."""

import torch


def stored_type(data, hop):
    if hop in data.edge_types:
        return hop
    return hop[2], hop[1].removeprefix("rev_"), hop[0]


def edges_of(data, hop):
    """Lists (source, target) by edge id."""
    edges = data[stored_type(data, hop)].edge_index
    return (edges if hop in data.edge_types else edges.flip(0)).t().tolist()


def eligible(data, path, nodes, revisit):
    """Lists the (edge id, node) by which the partial instance `nodes` may grow."""
    hop = path.edge_types[len(nodes) - 1]
    visited = set(zip(path.node_types, nodes, strict=False))
    return [
        (edge, target)
        for edge, (source, target) in enumerate(edges_of(data, hop))
        if source == nodes[-1] and (revisit or (hop[2], target) not in visited)
    ]


def all_instances(data, path, root, revisit=False):
    """Returns the sorted (nodes, edge ids) of every instance."""
    found = [((root,), ())]
    for _ in range(len(path)):
        found = [
            ((*nodes, node), (*edges, edge))
            for nodes, edges in found
            for edge, node in eligible(data, path, nodes, revisit)
        ]
    return sorted(found)


def rows_of(instances, i):
    """Returns the sampled instances of the i-th root in the form of `all_instances`."""
    count = instances.count[i]
    nodes, edges = instances.index[i, :count], instances.edge_id[i, :count]
    return sorted(
        zip(map(tuple, nodes.tolist()), map(tuple, edges.tolist()), strict=True)
    )


def all_ends(data, path, root):
    reached = {root}
    for hop in path.edge_types:
        reached = {
            target for source, target in edges_of(data, hop) if source in reached
        }
    return reached


def walk_counts(data, path):
    """Returns the dense matrix of the numbers of walks."""
    counts = torch.eye(data[path.node_types[0]].num_nodes, dtype=torch.float64)
    for hop in path.edge_types:
        adjacency = counts.new_zeros(counts.size(1), data[hop[2]].num_nodes)
        for source, target in edges_of(data, hop):
            adjacency[source, target] += 1
        counts = counts @ adjacency
    return counts
