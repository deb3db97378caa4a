"""The closed form, through `fit`."""

import copy

import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import MetaPath, MetaPathLoader, MetaPathSampler, fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.nn import GraphMSE, SolvedGraphMSE
from pyg_metapath.nn.features import Features
from pyg_metapath.nn.shares import instance_shares
from pyg_metapath.solver import reader
from pyg_metapath.train import choice, solve
from tests.graphs import AA, AB, BC, make_graph, set_masks, without_features


def homophilous(size=400, classes=3):
    """Node i follows five others, nearly all of its own class."""
    y, source = torch.arange(size) % classes, torch.arange(size).repeat(5)
    target = torch.randint(size // classes, source.shape) * classes + y[source]
    data = make_graph({"a": size}, {AA: torch.stack([source, target], 1).tolist()})
    data["a"].y = y
    return data


def test_branches_divide_their_weight_as_a_walk_does():
    data = make_graph(
        {"a": 2, "b": 3, "c": 3},
        {AB: [(0, 0), (0, 1), (0, 2), (1, 1)], BC: [(0, 0), (1, 0), (1, 1), (1, 2)]},
    )
    (found,) = MetaPathSampler(data, ["a-b-c"]).sample([0, 1]).values()
    by_row = dict(
        zip(map(tuple, found.tolist()), instance_shares(found, "branches"), strict=True)
    )
    assert by_row[0, 0, 0] == 1 / 2
    assert by_row[0, 1, 2] == pytest.approx(1 / 6)
    assert by_row[1, 1, 2] == pytest.approx(1 / 3)


def test_capped_samples_keep_equal_prefixes_adjacent(data):
    path = "author-paper-topic-paper"
    found = MetaPathSampler(data, [path], 5, max_instances=12).sample([3, 4])[path]
    for hops in (2, 3):
        prefixes = found.packed[:, :hops]
        assert len(prefixes.unique_consecutive(dim=0)) == len(prefixes.unique(dim=0))


@pytest.mark.parametrize("settings", [{}, {"num_neighbors": 2, "revisit": True}])
def test_the_model_gives_what_the_regressions_predicted(data, solve, settings):
    data["paper"].x = (torch.rand(400, 150) < 0.05).float()
    data["author"].y[:70] = data["works_at"].edge_index[1, :70] % 4
    result = solve(without_features(data, "topic"), max_hops=3, **settings)
    logits = result.predict_proba(result.split.val).log()
    loss = result._task.loss(logits, data["author"].y[result.split.val])
    assert float(loss) == pytest.approx(result.history[-1]["val_loss"], rel=1e-3)


def test_the_model_takes_batches_and_whole_graphs(data, solve):
    result = solve(without_features(data, "venue"), max_hops=2, num_neighbors=-1)
    graph, paths = result.data, result.model.metapaths
    model = copy.deepcopy(result.model).cpu()
    batch = next(iter(MetaPathLoader(graph, paths, -1, batch_size=9)))
    whole = MetaPathSampler(graph, paths, -1).sample(range(9))
    for inputs in [(batch.x_dict, batch.instances), (graph.x_dict, whole)]:
        assert_close(model(*inputs).softmax(1), result.predict_proba(range(9)))


@pytest.mark.parametrize("revisit", [False, True])
def test_a_root_never_reads_its_own_label(revisit):
    data = homophilous()
    loops = torch.arange(400).expand(2, -1)
    data[AA].edge_index = torch.cat([data[AA].edge_index, loops], dim=1)
    paths = [[AA], [AA, ("a", "rev_follows", "a")]]
    result = fit(data, "a", metapaths=paths, revisit=revisit, progress=False)
    tables = [w for w in result.model.weights if w.reading.view == "labels"]
    assert tables
    assert all(torch.equal(table.ids.cpu(), result.split.train) for table in tables)

    node, before = result.split.train[0], result.contributions()
    with torch.no_grad():
        for table in tables:
            table.weight[0] += 100
    changed = (result.contributions() != before).flatten(1).any(dim=1)
    assert changed.any()
    assert not changed[node]

    data["a"].y = torch.randint(3, (400,))  # A leak would make these predictable.
    result = fit(data, "a", metapaths=paths, revisit=revisit, progress=False)
    assert result.history[-1]["train_loss"] > 1.0


@pytest.mark.parametrize("groups", [1, 2])
def test_the_labels_behind_a_hub_do_not_betray_the_one_left_out(groups):
    data = make_graph(
        {"a": 300, "b": groups}, {AB: [(a, a % groups) for a in range(300)]}
    )
    data["a"].y = torch.randint(4, (300,))
    data["a"].x = torch.eye(4)[data["a"].y] + 0.5 * torch.randn(300, 4)
    set_masks(data["a"], train=range(150), val=range(150, 300))
    last = fit(data, "a", max_hops=2, num_neighbors=-1, progress=False).history[-1]
    assert last["train_loss"] > last["val_loss"] - 0.25
    assert last["val_macro_f1"] > 0.65


@pytest.mark.parametrize("solver", ["ridge", "adam"])
def test_outliers_and_heavy_tails_do_not_hide_a_column(solver):
    data = make_graph({"a": 400, "b": 400}, {AB: [(i, i) for i in range(400)]})
    data["a"].x, data["b"].x = torch.randn(2, 400, 4)
    data["a"].y = torch.stack([data["a"].x[:, 0] > 0, data["b"].x[:, 0] > 0.5], dim=1)
    data["a"].x[5, 0], data["b"].x[:, 0] = -1e30, (2 * data["b"].x[:, 0]).exp()
    result = fit(data, "a", max_hops=1, solver=solver, progress=False)
    assert (result.predict() == data["a"].y).float().mean(dim=0).min() > 0.88


def test_rare_words_give_way_to_the_memory_limit(data, solve, monkeypatch):
    monkeypatch.setattr(reader, "_MAX_WORD_ENTRIES", 180 * 10)
    words = (torch.rand(400, 200) < 0.03).float()
    words[:, :4] = torch.eye(4)[data["appears_in"].edge_index[1] % 4]
    data["paper"].x = words
    author, paper = data["writes"].edge_index
    data["author"].y = (
        torch.zeros(200, 4).index_add(0, author, words[paper, :4]).argmax(1)
    )
    model = solve(data, metapaths=["author-paper"]).model
    (used,) = (
        w.weight.any(dim=1) for w in model.weights if w.reading[1:3] == (1, "features")
    )
    assert used[:4].all()
    assert used.sum() <= 10


def test_labels_of_neighbours_predict_without_features():
    result = fit(homophilous(), "a", max_hops=2, progress=False)
    assert result.scores["test"]["macro_f1"] > 0.95


def test_without_node_ids_it_predicts_on_an_unrelated_graph(solve):
    result = solve(planted_graph(400)[0], max_hops=2, node_ids=False)
    with pytest.raises(ValueError, match=r"needs features for \['venue'\]"):
        solve(without_features(result.data, "venue"), solver="adam", node_ids=False)
    other = planted_graph(100, seed=1)[0]
    assert (result.predict(data=other) == other["author"].y).float().mean() > 0.8


def test_a_rare_class_and_few_labels():
    data = homophilous(300)
    data[AA].edge_index = torch.cat([data[AA].edge_index] * 2, dim=1)
    data["a"].x = torch.eye(3)[data["a"].y] + 0.2 * torch.randn(300, 3)
    common = [i for i in range(30) if i % 3]
    set_masks(data["a"], train=[0, 3, *common], val=range(30, 36), test=range(36, 300))
    assert fit(data, "a", max_hops=2, progress=False).scores["test"]["macro_f1"] > 0.9


def test_degrees_and_curved_functions_of_unscaled_features(solve):
    data = planted_graph(600)[0]
    value = data["author"].x[:, 0].clone()
    data["author"].x[:, 1] = (3 * data["author"].x[:, 1]).exp() * 1e6
    keep = torch.rand(2400) < (data["writes"].edge_index[0] % 2 + 0.25)
    data["writes"].edge_index = data["writes"].edge_index[:, keep]
    data["author"].y = torch.stack(
        [value.abs() > 0.7, torch.arange(600) % 2 > 0], dim=1
    )
    assert solve(data, max_hops=1).scores["test"]["macro_f1"] > 0.9


def test_products_along_an_instance_call_for_a_hidden_layer():
    size, paths = 1200, ["a-b-c", "a-b"]
    pairs = [(i, i) for i in range(size)]
    data = make_graph(dict.fromkeys("abc", size), {AB: pairs, BC: pairs})
    data["b"].x, data["c"].x = torch.randn(2, size, 4)
    data["a"].y = (data["b"].x[:, 0] * data["c"].x[:, 1] > 0).long()
    result = fit(data, "a", solver="auto", epochs=30, lr=0.01, progress=False)
    assert isinstance(result.model, GraphMSE)
    assert result.settings["hidden_channels"]
    assert result.scores["test"]["macro_f1"] > 0.85
    assert result.ranking[0].metapath == MetaPath.parse(paths[0], data)


def test_with_many_labels_gradient_descent_competes(data, monkeypatch):
    for module in (choice, solve):
        monkeypatch.setattr(module, "MAX_ROOTS", 12)
    for name in ("_SEARCH_ROOTS", "_GLANCE_ROOTS"):
        monkeypatch.setattr(solve, name, 12)
    options = {"max_hops": 2, "progress": False, "solver": "auto"}
    result = fit(data, "author", epochs=20, lr=0.02, **options)
    assert isinstance(result.model, GraphMSE)
    assert len(result.ranking) == 8
    monkeypatch.undo()
    monkeypatch.setattr(choice, "MAX_ROOTS", 12)
    assert isinstance(fit(data, "author", epochs=1, **options).model, SolvedGraphMSE)


def test_times_and_weights_reach_the_search(data, solve):
    data["author"].time = torch.zeros(200, dtype=torch.int64)
    data["venue"].time = torch.ones(20, dtype=torch.int64)
    data["works_at"].weight = torch.zeros(200)
    ranking = solve(data, max_hops=2, time_attr="time", weight_attr="weight").ranking
    hidden = {"venue", "institution"}
    assert all(
        (e.coverage == 0) == bool(hidden & {*e.metapath.node_types}) for e in ranking
    )


def test_bags_of_words_are_weighted_and_may_stay_sparse():
    x = (torch.rand(200, 120) < 0.05) * torch.randint(1, 4, (200, 120)).float()
    x[:, 0], x[:, 1], x[0] = 3, 0, 0
    x[1, 1] = 3
    features = Features("paper", 120, scaled=True)
    features.fit(x)
    out = features(x)
    assert_close(out.norm(dim=1), 4 * x.any(dim=1).float())
    assert out[1, 1] > 4 * out[1, 0] > 0
    assert_close(features.keeping_sparse(x.to_sparse()) @ torch.eye(120), out)
