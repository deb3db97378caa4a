import pytest
import torch


@pytest.fixture
def result(data, quick_fit, device):
    return quick_fit(data, num_neighbors=2, device=device)


def test_outputs(result):
    classes, proba, embedding = result.predict(), result.predict_proba(), result.embed()
    assert classes.dtype == torch.int64
    assert torch.equal(classes, proba.argmax(dim=1))
    torch.testing.assert_close(proba.sum(dim=1), torch.ones(200))
    assert embedding.shape == (200, 5 * 40)
    assert classes.is_cpu
    assert embedding.is_cpu
    assert result.predict_proba([]).shape == (0, 4)


def test_a_row_does_not_depend_on_the_other_nodes(data, fit_any):
    result = fit_any(data, num_neighbors=2)
    everything = result.predict_proba()
    for nodes in ([7], [9, 3, 9], torch.arange(200) % 3 == 0):
        torch.testing.assert_close(result.predict_proba(nodes), everything[nodes])


def test_predicts_for_nodes_added_later(data, result):
    grown = data.clone()
    grown["author"].x = torch.cat([data["author"].x, data["author"].x[:1]])
    del grown["author"].y
    proba = result.predict_proba(data=grown)
    torch.testing.assert_close(proba[:200], result.predict_proba())
    assert proba[200].isfinite().all()
    with pytest.raises(IndexError, match="node 200"):
        result.predict([200])


def test_graphmse_has_one_attention_for_all_nodes(result):
    weights = torch.tensor(list(result.model.attention.values()))
    assert torch.equal(result.path_attention([3, 4]), weights.expand(2, -1))
    with pytest.raises(TypeError, match="Only model='hahe'"):
        result.neighbor_attention()


def test_repr_shows_scores_and_ranking(result):
    assert "test  Macro-F1" in repr(result)
    assert str(result.ranking[0].metapath) in repr(result)


def test_many_predictions_from_tables_equal_those_from_features(
    data, solve, monkeypatch
):
    result = solve(data, max_hops=2)
    expected = result.embed(), result.predict_proba()
    monkeypatch.setattr("pyg_metapath.train.feed._ROOTS_PER_PASS", 8)
    monkeypatch.setattr("pyg_metapath.train.feed._MANY_SAMPLES", 32)
    monkeypatch.setattr("pyg_metapath.nn.solved._NODES_PER_PASS", 64)
    monkeypatch.setattr("pyg_metapath.train.feed.Feed.load", None)
    torch.testing.assert_close((result.embed(), result.predict_proba()), expected)
