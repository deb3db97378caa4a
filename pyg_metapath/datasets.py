"""Generated graphs, for demos, examples and benchmarks."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from pyg_metapath.checks import check_int
from pyg_metapath.metapath import MetaPath

_WRITES = ("author", "writes", "paper")
_APPEARS_IN = ("paper", "appears_in", "venue")
_NUM_CLASSES = 4

_MAG_NODES = {
    "paper": 736_389,
    "author": 1_134_649,
    "field": 59_965,
    "institution": 8_740,
}
# The number of edges, then the skew of the source's and the target's degrees.
_MAG_EDGES = {
    ("author", "writes", "paper"): (7_145_660, 0.5, 0.4),
    ("paper", "cites", "paper"): (5_416_271, 0.3, 0.6),
    ("paper", "has_topic", "field"): (7_505_078, 0.0, 0.8),
    ("author", "affiliated_with", "institution"): (1_043_998, 0.0, 0.7),
}


def planted_graph(
    num_authors: int = 2000, seed: int = 0
) -> tuple[HeteroData, MetaPath]:
    r"""Generates an academic graph whose author labels follow from one metapath.

    All features and edges are random. An author's class is the largest of the first
    four features, summed over the venues of the author's papers. Topics,
    institutions, citations and co-authors are decoys.

    Returns:
        The graph, and the path that explains :obj:`data["author"].y`.
    """
    n = check_int("num_authors", num_authors, 20)
    generator = torch.Generator().manual_seed(seed)
    data = HeteroData()
    for node_type, count, width in [
        ("author", n, 16),
        ("paper", 2 * n, 32),
        ("venue", n // 10, 8),
        ("topic", n // 10, 8),
        ("institution", n // 20, 12),
    ]:
        data[node_type].x = torch.randn(count, width, generator=generator)
    for edge_type, degree in [
        (_WRITES, 4),
        (("author", "works_at", "institution"), 1),
        (_APPEARS_IN, 1),
        (("paper", "covers", "topic"), 2),
        (("paper", "cites", "paper"), 3),
    ]:
        num_sources, num_targets = (data[t].num_nodes for t in edge_type[::2])
        source = torch.arange(num_sources).repeat_interleave(degree)
        target = torch.randint(num_targets, source.shape, generator=generator)
        data[edge_type].edge_index = torch.stack([source, target])

    author, paper = data[_WRITES].edge_index
    venue = data[_APPEARS_IN].edge_index[1, paper]
    data["author"].y = scatter(data["venue"].x[venue, :_NUM_CLASSES], author).argmax(1)
    return data, MetaPath([_WRITES, _APPEARS_IN])


def mag_shaped(
    seed: int = 0, scale: float = 1.0, num_features: int = 0, skew: float = 1.0
) -> HeteroData:
    """Generates a graph with ogbn-mag's sizes and heavy-tailed degrees.

    The two ends of an edge are drawn independently, the node of rank r with weight
    r ** -(skew * s) for an s of its relation, and ranks are shuffled. Edges come in
    random order, and repeats stay.
    With features, a paper's class is the largest of the first four, summed over its
    fields.
    """
    rng = np.random.default_rng(seed)
    sizes = {name: max(1, int(size * scale)) for name, size in _MAG_NODES.items()}

    def draw(node_type: str, count: int, exponent: float) -> NDArray[np.int64]:
        weight = rng.permutation(
            np.arange(1.0, sizes[node_type] + 1) ** -(exponent * skew)
        )
        degree = rng.multinomial(count, weight / weight.sum())
        return rng.permutation(np.arange(len(degree)).repeat(degree))

    data = HeteroData()
    for (src, relation, dst), (count, *skews) in _MAG_EDGES.items():
        ends = [
            draw(node_type, int(count * scale), exponent)
            for node_type, exponent in zip((src, dst), skews, strict=True)
        ]
        data[src, relation, dst].edge_index = torch.from_numpy(np.stack(ends))
    for node_type, size in sizes.items():
        data[node_type].num_nodes = size
        if num_features:
            x = rng.standard_normal((size, num_features), dtype=np.float32)
            data[node_type].x = torch.from_numpy(x)
    if num_features:
        paper, field = data["paper", "has_topic", "field"].edge_index
        votes = data["field"].x[field, :_NUM_CLASSES]
        data["paper"].y = scatter(votes, paper, dim_size=sizes["paper"]).argmax(1)
    return data
