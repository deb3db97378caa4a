import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from pyg_metapath import MetaPath
from pyg_metapath.nn import StructuralFeatures, walks
from tests.brute_force import walk_counts
from tests.graphs import AB, BA, make_graph, random_multigraph


# Few rows take the submatrices; few edges have their factors merged.
@pytest.mark.parametrize("rows", [[], [5, 0, 5], list(range(200))])
@pytest.mark.parametrize("num_edges", [200, 1500])
@pytest.mark.parametrize("path", ["a-b", "a-b-a", "a-a-b-a-b-c"])
def test_equals_the_dense_product(path, num_edges, rows, device):
    data = random_multigraph(0, 200, num_edges)
    features = StructuralFeatures(data, path, 5).to(device)
    dense = F.normalize(walk_counts(data, features.metapath)).float().to(device)
    rows = torch.tensor(rows, device=device).long()
    outs = features(rows), dense[rows] @ features.weight
    assert_close(*outs)
    assert_close(
        *(torch.autograd.grad(o.sin().sum(), features.weight) for o in outs),
        atol=1e-4,
        rtol=1e-4,
    )


def test_estimated_lengths_are_as_close_as_stated(monkeypatch):
    monkeypatch.setattr(walks, "_MAX_EXACT_WORK", 0)
    data = random_multigraph(0, 1500, 6000)
    path = MetaPath([AB, BA])
    exact = walk_counts(data, path).norm(dim=1)
    ratio = (walks.WalkCounts(data, path).scale.view(-1) * exact)[exact > 0]
    assert abs(ratio.mean() - 1) < 0.005
    assert 0 < ratio.std() < 0.032


def test_a_path_that_joins_all_pairs_is_never_built():
    size = 200_000  # The dense matrix would take 160 GB.
    data = make_graph({"a": size, "b": 1}, {AB: [(a, 0) for a in range(size)]})
    features = StructuralFeatures(data, "a-b-a", 2)
    torch.nn.init.ones_(features.weight)
    out = features(torch.tensor([0, size - 1]))
    assert_close(out, torch.full((2, 2), size**0.5), rtol=0.1, atol=0)


def test_frozen_rows_are_dropped_afterwards(data):
    features = StructuralFeatures(data, "a-b-a", 2)
    with features.frozen():
        assert not features().requires_grad
    torch.nn.init.zeros_(features.weight)
    assert not features().any()
