import pytest
import torch

from benchmarks.planting import graph_with_twins, plant
from pyg_metapath import MetaPath, MetaPathSampler, enumerate_metapaths, fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.index import GraphIndex
from pyg_metapath.solver.fanout import Fanouts
from tests.graphs import AB, BC, make_graph, set_masks, without_features


@pytest.fixture(scope="module")
def found():
    data, planted = planted_graph(500)
    data["prize"].num_nodes = 1
    data["author", "won", "prize"].edge_index = torch.zeros(2, 0, dtype=torch.int64)
    return data, planted, fit(data, "author", max_hops=3, progress=False)


@pytest.mark.parametrize(("seed", "features"), [(0, True), (1, False), (2, True)])
def test_a_planted_path_ranks_first_among_twins_and_extensions(seed, features):
    data, planted = graph_with_twins(seed, num_roots=600)
    plant(data, planted, seed, features)
    result = fit(data, "a", max_hops=3, progress=False)
    assert [e.metapath for e in result.ranking if e.important] == [planted]
    assert result.ranking[0].metapath == planted
    assert planted in result.model.metapaths
    assert len(result.model.metapaths) < 8 < 100 < len(result.ranking)


def test_with_shuffled_labels_nothing_is_important(data, fit_any):
    data["author"].y = data["author"].y[torch.randperm(200)]
    assert not any(entry.important for entry in fit_any(data).ranking)


def test_thirty_labels_can_make_a_path_important(data, solve):
    data["author"].y = data["works_at"].edge_index[1] % 2
    data["institution"].x[:, 0] += 9 * (torch.arange(10) % 2)
    data["author"].y[30:] = -1
    assert solve(data, max_hops=2).ranking[0].important


def test_a_path_that_few_nodes_have_is_not_called_empty(data, solve, monkeypatch):
    monkeypatch.setattr("pyg_metapath.train.solve._GLANCE_ROOTS", 40)
    data["prize"].num_nodes = 1
    for i in range(14):
        data["author", f"won_{i}", "prize"].edge_index = torch.tensor([[i], [0]])
    set_masks(data["author"], train=range(170), val=range(170, 200))
    assert all(entry.coverage > 0 for entry in solve(data, max_hops=1).ranking)


def test_every_candidate_is_reported(found):
    data, planted, result = found
    paths, importance = zip(
        *((e.metapath, e.importance) for e in result.ranking), strict=True
    )
    assert sorted(paths, key=str) == sorted(
        enumerate_metapaths(data, "author", 3), key=str
    )
    assert list(importance) == sorted(importance, reverse=True)
    best, last = result.ranking[0], result.ranking[-1]
    assert (best.metapath, best.verdict, best.coverage) == (planted, "important", 1)
    assert 0 < best.spread < best.importance / 4
    assert (last.verdict, last.coverage, last.importance) == ("no instances", 0, 0)
    assert sum(entry.attention for entry in result.ranking) == pytest.approx(1)


def test_an_extension_that_adds_nothing_ranks_below_its_prefix(found):
    data, planted, _ = found
    longer = MetaPath([*planted.edge_types, ("venue", "rev_appears_in", "paper")])
    for graph in (data, without_features(data)):
        ranking = fit(
            graph, "author", metapaths=[longer, planted], progress=False
        ).ranking
        assert ranking.top(2) == [planted, longer]
        assert ranking[1].importance < 0.05 < 0.5 < ranking[1].alone


def test_of_two_equal_paths_one_gets_the_credit_and_both_predict_alone(data, solve):
    data["paper", "printed_in", "venue"].edge_index = data["appears_in"].edge_index
    ranking = solve(data, max_hops=2).ranking
    first, second = (e for e in ranking if e.metapath.node_types[-1] == "venue")
    assert first.alone == pytest.approx(second.alone, rel=0.01)
    assert first.importance > 0.5 > 0.01 > second.importance


def test_a_path_given_without_its_prefix_reads_its_inner_nodes(data, solve):
    result = solve(data, metapaths=["author-paper-venue-paper", "author-institution"])
    assert len(result.model.metapaths) == 2
    assert result.scores["test"]["micro_f1"] > 0.7


def test_many_given_paths_are_searched(data, solve):
    paths = enumerate_metapaths(data, "author", 4)
    result = solve(data, metapaths=paths)
    assert len(result.model.metapaths) < 10 < len(result.ranking) == len(paths)
    assert result.ranking[0].metapath.node_types == ("author", "paper", "venue")


def test_the_best_paths_make_a_smaller_model(found):
    data, planted, result = found
    top = result.ranking.top(1)
    assert list(MetaPathSampler(data, top).sample([0])) == [planted]
    for settings in ({"metapaths": top}, {"top_k": 1, "max_hops": 2}):
        small = fit(data, "author", progress=False, **settings)
        assert small.model.metapaths == (planted,)
        assert (
            small.scores["test"]["macro_f1"] > result.scores["test"]["macro_f1"] - 0.05
        )


def test_a_search_out_of_time_says_so_and_still_answers(data, solve):
    with pytest.warns(UserWarning, match="stopped after 2 metapaths"):
        result = solve(data, search_seconds=0)
    assert result.predict().shape == (200,)


def test_lambda_is_wide_after_single_edges_and_narrow_after_hubs():
    hubs = [(b, c) for b in range(50) for c in range(300)]
    single, many = [(0, 0)], [(1, b) for b in range(50)]
    data = make_graph({"a": 2, "b": 50, "c": 300}, {AB: single + many, BC: hubs})
    path, index = MetaPath([AB, BC]), GraphIndex(data)
    wide, narrow = (
        Fanouts(index, torch.tensor([root]).numpy(), (64, 256)).of([path])
        for root in (0, 1)
    )
    assert (wide[path], narrow[path]) == (256, 5)
    assert MetaPathSampler(data, [path], narrow).sample([1])[path].count == 250


def test_table_and_frame(found):
    ranking = found[2].ranking
    frame = ranking.to_frame()
    assert frame.loc[1, "metapath"] == str(found[1])
    assert frame["importance"].tolist() == [entry.importance for entry in ranking]
    assert len(ranking.table().splitlines()) == len(ranking) + 1
    assert f"and {len(ranking) - 12} more" in repr(ranking)


def behind_hubs():
    """Each of sixty hubs has 2,000 ends, so samples of them are mostly noise."""
    data = make_graph({"a": 900, "b": 60, "c": 20_000}, {})
    data[AB].edge_index = torch.stack(
        [torch.arange(900).repeat(3), torch.randint(60, (2700,))]
    )
    for name in ("in", "decoy"):
        ends = torch.randint(20_000, (120_000,))
        data["b", name, "c"].edge_index = torch.stack(
            [torch.arange(60).repeat(2000), ends]
        )
    plant(data, MetaPath([AB, BC]), seed=0, features=True)
    del data["b"].x
    return data


@pytest.mark.parametrize("options", [{"max_hops": 2}, {"metapaths": [[AB, BC]]}])
def test_features_behind_hubs_are_found_as_the_cause(options):
    result = fit(
        behind_hubs(), "a", num_neighbors=10, solver="ridge", progress=False, **options
    )
    assert result.ranking[0].metapath == MetaPath([AB, BC])
    assert result.scores["test"]["micro_f1"] > 0.8
    tables = [w for w in result.model.weights if w.reading[1:3] == (1, "ids")]
    assert any(
        not w.offset.any() for w in tables
    )  # A new hub adds nothing to the sums.


def test_no_sum_over_all_edges_is_read_where_times_hide_some():
    data = behind_hubs()
    data["a"].time, data[BC].time = torch.zeros(900).long(), torch.ones(120_000).long()
    data[BC].time[::50] = 0
    result = fit(
        data, "a", max_hops=2, num_neighbors=10, time_attr="time", progress=False
    )
    assert result.ranking[0].metapath == MetaPath([AB])
    assert all(w.reading[:2] != (MetaPath([AB, BC]), 1) for w in result.model.weights)
