"""Small graphs whose answers are obvious, and random ones whose answers are not."""

import torch
from torch_geometric.data import HeteroData
from torch_geometric.utils import index_to_mask

AB = ("a", "to", "b")
BA = ("b", "back", "a")
AA = ("a", "follows", "a")
BC = ("b", "in", "c")


def make_graph(num_nodes, edges):
    data = HeteroData()
    for node_type, count in num_nodes.items():
        data[node_type].num_nodes = count
    for edge_type, pairs in edges.items():
        data[edge_type].edge_index = torch.tensor(pairs).long().view(-1, 2).t()
    return data


def random_multigraph(seed, size=8, num_edges=30, widths=None):
    """Directed and asymmetric, with loops, parallel edges and isolated nodes."""
    generator = torch.Generator().manual_seed(seed)
    sizes = {"a": size, "b": size + 3, "c": max(3, size // 2)}
    data = make_graph(sizes, {})
    for edge_type in (AB, BA, AA, BC):
        ends = [  # The first and the last node of each type stay isolated.
            torch.randint(1, sizes[t] - 1, (num_edges,), generator=generator)
            for t in edge_type[::2]
        ]
        data[edge_type].edge_index = torch.stack(ends)
    for node_type, width in (widths or {}).items():
        data[node_type].x = torch.randn(sizes[node_type], width, generator=generator)
    return data


def star(num_leaves):
    """Node 0 of type a points at every node of type b."""
    data = make_graph({"a": 1, "b": num_leaves}, {})
    leaves = torch.arange(num_leaves)
    data[AB].edge_index = torch.stack([torch.zeros_like(leaves), leaves])
    return data


def stored_graph():
    """That of the saved models. Made without a generator, whose stream might change."""
    pairs = [
        (a, (a * k * 7 + k) % 10 * 3 + a % 3) for a in range(60) for k in (1, 2, 3)
    ]
    data = make_graph({"a": 60, "b": 30}, {AB: pairs, BA: [(b, a) for a, b in pairs]})
    data["a"].y = torch.arange(60) % 3
    data["a"].x = torch.arange(120.0).view(60, 2).sin() + data["a"].y[:, None] / 2
    return data


def set_masks(store, **parts):
    for name, ids in parts.items():
        store[f"{name}_mask"] = index_to_mask(torch.tensor(ids).long(), store.num_nodes)


def without_features(data, *types):
    data = data.clone()
    for node_type in types or data.node_types:
        data[node_type].num_nodes = data[node_type].num_nodes
        del data[node_type].x
    return data


def with_twin_of_first_author(data):
    """Appends an author with the first one's features and edges, and a new venue."""
    grown, count = data.clone(), data["author"].num_nodes
    for node_type in ("author", "venue"):
        store = grown[node_type]
        size = store.num_nodes + 1
        if "x" in store:
            store.x = torch.cat([store.x, store.x[:1]])
        store.num_nodes = size
    del grown["author"].y
    for relation in ("writes", "works_at"):
        edges = data[relation].edge_index
        new = edges[:, edges[0] == 0] + torch.tensor([[count], [0]])
        grown[relation].edge_index = torch.cat([edges, new], dim=1)
    return grown
