import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import fit
from pyg_metapath.datasets import planted_graph
from tests.graphs import AB, make_graph


@pytest.fixture
def result(data, quick_fit, device):
    return quick_fit(data, model="hahe", num_neighbors=5, device=device)


@pytest.mark.parametrize(
    ("preset", "multi_label"), [(None, False), (None, True), ("paper", True)]
)
def test_learns_a_community_and_ranks_its_path_first(preset, multi_label):
    data, _ = planted_graph(600)
    y = data["works_at"].edge_index[1] % 3
    data["author"].y = torch.stack([y == 0, y < 2], dim=1) if multi_label else y
    result = fit(
        data,
        "author",
        "hahe",
        max_hops=2,
        preset=preset,
        rank_by="effect",
        progress=False,
    )
    assert result.scores["test"]["macro_f1"] > 0.9
    assert result.ranking[0].metapath.node_types[1] == "institution"


def test_chooses_round_trips_that_join_different_nodes(quick_fit):
    reviews = {
        ("review", "of", "shop"): [(r, r % 20) for r in range(60)],
        ("review", "by", "user"): [(r, r % 7) for r in range(60)],
    }
    data = make_graph({"shop": 20, "review": 60, "user": 7}, reviews)
    data["shop"].y = torch.arange(20) % 2
    (path,) = quick_fit(data, target="shop", model="hahe").model.metapaths
    assert path.node_types == ("shop", "review", "user", "review", "shop")


def test_a_graph_without_such_paths_is_refused(quick_fit):
    data = make_graph({"a": 20, "b": 20}, {AB: [(i, i) for i in range(20)]})
    data["a"].y = torch.arange(20) % 2
    with pytest.raises(ValueError, match="joins two 'a' nodes"):
        quick_fit(data, target="a", model="hahe")


def test_settings_of_the_other_model_are_refused(data, quick_fit):
    with pytest.raises(TypeError, match="no setting 'aggr' for this model"):
        quick_fit(data, model="hahe", aggr="sum")


def test_attention_of_each_node(result):
    nodes = torch.arange(200).repeat(3)  # More than one pass.
    gamma = result.path_attention(nodes)
    assert gamma.shape == (600, len(result.model.metapaths))
    assert_close(gamma.sum(dim=1), torch.ones(600))
    assert gamma.std(dim=0).min() > 0
    for index, weight in result.neighbor_attention(nodes).values():
        assert torch.equal(index[:, 0], nodes)
        assert_close(weight.sum(dim=1), torch.ones(600))


def test_top_k(data, quick_fit):
    result = quick_fit(data, model="hahe", top_k=2)
    assert len(result.ranking) == result.path_attention([0]).size(1) == 2


def test_predicts_for_nodes_added_later(data, result):
    grown, before = data.clone(), result.predict_proba()
    grown["author"].x = torch.cat([data["author"].x, data["author"].x[:1]])
    del grown["author"].y
    edges = grown["works_at"]
    edges.edge_index = torch.cat([edges.edge_index, torch.tensor([[200], [0]])], dim=1)
    index, _ = result.neighbor_attention([200], data=grown)["author-institution-author"]
    assert (index[0, 1:] >= 0).sum() >= 4
    assert result.predict_proba(data=grown).shape == (201, 4)
    assert torch.equal(result.predict_proba(), before)
