import pytest
import torch

from pyg_metapath import MetaPathSampler, fit
from pyg_metapath.datasets import planted_graph
from tests.graphs import set_masks, without_features


@pytest.mark.parametrize("solver", ["auto", "adam"])
def test_finds_the_planted_path(solver, device):
    data, planted = planted_graph(600, seed=3)
    result = fit(
        data, "author", solver=solver, max_hops=2, device=device, progress=False
    )
    assert result.ranking[0].metapath == planted
    assert result.scores["test"]["macro_f1"] > 0.75
    best = [entry.metapath for entry in result.ranking[:2]]
    assert list(MetaPathSampler(data, best).sample([0])) == best


@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_seed_fixes_the_result(data, quick_fit, preset, model):
    first, same, other = (
        quick_fit(
            data, model=model, seed=seed, preset=preset, device="cpu"
        ).predict_proba()
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, same)
    assert not torch.equal(first, other)


def test_a_seed_fixes_the_search(data, solve):
    first, same, other = (solve(data, max_hops=3, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first.predict_proba(), same.predict_proba())
    assert first.ranking == same.ranking != other.ranking


def test_leaves_the_graph_and_the_generator_alone(data, fit_any):
    before, state = data.clone().to_dict(), torch.get_rng_state()
    fit_any(data).predict()
    torch.testing.assert_close(data.to_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("scrambled", [-1, 17])
def test_test_labels_change_nothing(data, fit_any, scrambled):
    set_masks(
        data["author"], train=range(100), val=range(100, 130), test=range(130, 200)
    )
    first = fit_any(data, top_k=3, device="cpu")
    data["author"].y[130:] = scrambled
    second = fit_any(data, top_k=3, device="cpu")
    assert torch.equal(first.predict_proba(), second.predict_proba())
    assert first.ranking == second.ranking


def test_stops_early_at_the_best_epoch(data, quick_fit):
    result = quick_fit(data, epochs=500, patience=3, lr=0.05, prediction_samples=1)
    losses = [h["val_loss"] for h in result.history if h["phase"] == "selection"]
    assert losses.index(min(losses)) == len(losses) - 4
    best = result.history[-4]["val_macro_f1"]
    assert result.scores["val"]["macro_f1"] == pytest.approx(best)


def test_the_paper_preset_runs_both_phases_in_full(data):
    result = fit(data, "author", max_hops=1, preset="paper", progress=False)
    phases = [record["phase"] for record in result.history]
    assert phases == ["pre-training"] * 50 + ["selection"] * 50
    assert all(entry.importance == entry.attention for entry in result.ranking)


def test_top_k_keeps_the_planted_path():
    data, planted = planted_graph(600)
    result = fit(data, "author", top_k=2, solver="adam", progress=False)
    assert len(result.model.metapaths) == len(result.ranking) == 2
    assert result.ranking[0].metapath == planted


@pytest.mark.parametrize(("subset", "size"), [(0.25, 40), (30, 30), (10**6, 160)])
def test_trains_on_a_subset(data, quick_fit, subset, size):
    assert len(quick_fit(data, train_subset=subset).split.train) == size


@pytest.mark.parametrize("solver", ["auto", "adam"])
def test_multi_label(solver):
    data, _ = planted_graph(600)
    data["author"].y = (data["author"].x[:, :3] > 0).to(torch.uint8)
    result = fit(data, "author", max_hops=1, solver=solver, progress=False)
    assert result.predict().shape == (600, 3)
    assert torch.equal(result.predict(), (result.predict_proba() > 0.5).long())
    assert result.scores["test"]["macro_f1"] > 0.85


@pytest.mark.parametrize("solver", ["auto", "adam"])
def test_learns_without_any_features(solver):
    data, _ = planted_graph(600)
    institution = data["works_at"].edge_index[1]
    data = without_features(data)
    data["author"].y = institution % 3
    result = fit(data, "author", max_hops=2, solver=solver, progress=False)
    assert result.ranking[0].metapath.node_types[1] == "institution"
    assert result.scores["test"]["macro_f1"] > 0.9


def test_the_units_of_the_features_do_not_matter(data, fit_any):
    expected = fit_any(data).predict_proba()
    data["venue"].x = data["venue"].x.double() * 1e6 + 1e9
    torch.testing.assert_close(
        fit_any(data).predict_proba(), expected, atol=0.01, rtol=0
    )


@pytest.mark.parametrize("convert", [torch.Tensor.to_sparse, torch.Tensor.numpy])
def test_other_forms_of_features(data, fit_any, convert):
    expected = fit_any(data).predict_proba()
    data["paper"].x = convert(data["paper"].x)
    torch.testing.assert_close(fit_any(data).predict_proba(), expected)


def test_empty_relations_and_types_are_ordinary(data, quick_fit):
    data["prize"].x = torch.zeros(0, 3)
    data["author", "won", "prize"].edge_index = torch.zeros(2, 0, dtype=torch.int64)
    result = quick_fit(data)
    assert result.predict_proba().isfinite().all()
    unused = [e for e in result.ranking if "prize" in e.metapath.node_types]
    assert [entry.importance for entry in unused] == [0, 0]


def test_boolean_and_large_integer_features(data, quick_fit, model):
    data["author"].x = data["author"].x > 0
    expected = quick_fit(data, model=model).predict_proba()
    data["author"].x = data["author"].x + 2**40
    found = quick_fit(data, model=model).model.cpu()
    scaler = found.features if model == "hahe" else found.inputs.sources[0]
    assert expected.isfinite().all()
    assert len(scaler(data["author"].x)[:, 0].unique()) == 2


def test_inference_mode_and_double_precision_around_it(data, fit_any):
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            assert fit_any(data).embed().dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_evaluation_splits_its_batches_to_fit_the_budget(data, quick_fit):
    small, large = (quick_fit(data, batch_size=8, max_bytes=n) for n in (10**5, 10**9))
    with pytest.raises(MemoryError):
        small._feed.load(torch.arange(200), 0)
    torch.testing.assert_close(small.predict_proba(), large.predict_proba())


def test_progress_bar(data, quick_fit, capsys):
    quick_fit(data)
    assert capsys.readouterr() == ("", "")
    quick_fit(data, progress=True)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"target": "nobody"}, ValueError, "Unknown node type 'nobody'"),
        ({"target": "paper"}, ValueError, r"data\['paper'\].y is missing"),
        ({"model": "gcn"}, ValueError, "'model' must be one of"),
        ({"preset": "fast"}, ValueError, "'preset' must be one of"),
        ({"learning_rate": 0.1}, TypeError, "no setting 'learning_rate'"),
        ({"epochs": 0}, ValueError, "'epochs' must be at least 1"),
        ({"train_subset": 1.5}, ValueError, "'train_subset' must be a share"),
        ({"metapaths": ["paper-venue"]}, ValueError, "start at 'paper'"),
        ({"metapaths": ["author-paper"], "max_hops": 2}, ValueError, "not both"),
        ({"max_hops": 8}, ValueError, "lower 'max_hops'"),
        ({"solver": "sgd"}, ValueError, "'solver' must be one of"),
        ({"search_seconds": -1}, ValueError, "'search_seconds' must be at least 0"),
        ({"solver": "ridge", "max_hops": 0}, ValueError, "'max_hops' must be"),
        ({"lr": 1e30}, ValueError, "diverged"),
    ],
)
def test_bad_arguments(data, quick_fit, arguments, error, message):
    with pytest.raises(error, match=message):
        quick_fit(data, **arguments)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y[:-1], "must have shape"),
        (lambda y: y + 0.5, "whole numbers"),
        (lambda y: y * 0, "at least two classes"),
        (lambda y: y * 0 - 1, "left to train on"),
        (lambda y: y + 2020, "class 2,023, but only 4 classes"),
        (lambda y: y * 10**9, "number the classes from 0"),
        (lambda y: y.expand(2, -1).t(), "must hold 0 and 1"),
    ],
)
def test_bad_labels(data, quick_fit, change, message):
    data["author"].y = change(data["author"].y)
    with pytest.raises(ValueError, match=message):
        quick_fit(data)


@pytest.mark.parametrize("value", ["nan", "inf", "-inf"])
def test_features_must_be_finite(data, quick_fit, value):
    data["venue"].x[3, 1] = float(value)
    with pytest.raises(ValueError, match=r"data\['venue'\].x holds NaN or infinity"):
        quick_fit(data)
