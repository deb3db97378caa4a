"""A generated graph on which the right answer is known."""

import torch
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from pyg_metapath.checks import check_int
from pyg_metapath.metapath import MetaPath

_WRITES = ("author", "writes", "paper")
_APPEARS_IN = ("paper", "appears_in", "venue")
_NUM_CLASSES = 4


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
