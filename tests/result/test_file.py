import json
from pathlib import Path

import pytest
import safetensors.numpy
import torch
from torch.testing import assert_close

from pyg_metapath import GraphIndex, load
from pyg_metapath.archive import Archive
from tests.graphs import (
    AB,
    BA,
    stored_graph,
    with_twin_of_first_author,
    without_features,
)

STORED = Path(__file__).parent / "version-1"


@pytest.fixture
def file(data, solve, tmp_path):
    solve(without_features(data, "venue"), max_hops=2).save(tmp_path / "model")
    return tmp_path / "model"


def test_a_loaded_result_is_the_same(data, fit_any, tmp_path, device):
    data = without_features(data, "venue")
    data["author"].x = (torch.rand(200, 100) < 0.1).float()
    result = fit_any(data, num_neighbors=3, device=device)
    result.save(tmp_path / "model")
    del data["author"].y
    state = torch.get_rng_state()
    loaded = load(tmp_path / "model", data, device=device)
    assert torch.equal(torch.get_rng_state(), state)
    loaded.save(tmp_path / "model")

    assert_close(loaded.predict_proba(), result.predict_proba(), atol=1e-6, rtol=0)
    assert_close(loaded.embed([9, 3]), result.embed()[[9, 3]])
    assert repr(loaded.explain(3)) == repr(result.explain(3))
    for name in ("ranking", "scores", "history"):
        assert getattr(loaded, name) == getattr(result, name)
    assert_close(loaded.split, result.split)


def test_it_predicts_for_nodes_added_since(data, fit_any, tmp_path):
    data = without_features(data, "venue", "author")
    result = fit_any(data)
    result.save(tmp_path / "model")
    grown = with_twin_of_first_author(data)
    proba = load(tmp_path / "model", grown).predict_proba()
    assert_close(proba, result.predict_proba(data=grown))
    assert proba.shape == (201, 4)


@pytest.mark.parametrize("bounds", [torch.tensor([2, 3]), {AB: [2, 9], BA: 3}, None])
def test_every_form_of_lambda_is_kept(solve, bounds, tmp_path):
    data = stored_graph()
    result = solve(data, target="a", metapaths=["a-b-a"], num_neighbors=bounds)
    result.save(tmp_path / "model")
    assert torch.equal(load(tmp_path / "model", data).embed(), result.embed())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d: d.__delitem__(("paper", "appears_in", "venue")),
            "no relation .*appears_in",
        ),
        (lambda d: d.rename("venue", "journal"), "no node type 'venue'"),
        (
            lambda d: d["paper"].update({"x": torch.ones(400, 3)}),
            "'paper' has 3 .* had 32",
        ),
        (
            lambda d: d["venue"].update({"x": torch.ones(20, 3)}),
            "'venue' has 3 .* had none",
        ),
        (
            lambda d: d["venue"].update({"num_nodes": 19}),
            "19 'venue' nodes, but had 20",
        ),
    ],
)
def test_a_wrong_schema_is_refused_by_name(data, file, change, message):
    data = without_features(data, "venue")
    result = load(file, data)
    change(data)
    with pytest.raises(ValueError, match=message):
        load(file, data)
    with pytest.raises(ValueError, match=message):
        result.predict(data=data)


def test_other_files_are_refused(data, file):
    whole = file.read_bytes()
    for content, message in [
        (whole[:-1] + bytes([whole[-1] ^ 1]), "is damaged"),
        (whole[:-9], "truncated"),
        (b"", "truncated"),
    ]:
        file.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(file, data)
    for write, message in [
        (lambda: torch.save(data, file), "not a pyg_metapath model"),
        (lambda: GraphIndex(data).save(file), "not a pyg_metapath model"),
        (lambda: Archive("model", 2).write(file, {}, {}), "version 2.*upgrade"),
    ]:
        write()
        with pytest.raises(ValueError, match=message):
            load(file, data)


def test_a_failed_save_leaves_the_earlier_file(data, file, quick_fit, monkeypatch):
    before = file.read_bytes()
    with pytest.raises(TypeError, match="cannot be saved without code"):
        quick_fit(data, act=torch.tanh).save(file)

    def fail_halfway(arrays, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(safetensors.numpy, "save_file", fail_halfway)
    with pytest.raises(OSError, match="No space"):
        quick_fit(data).save(file)
    assert [path.read_bytes() for path in file.parent.iterdir()] == [before]


@pytest.mark.parametrize("kind", ["solved", "graphmse", "hahe"])
def test_files_of_version_1_open(kind):
    expected = json.loads((STORED / "probabilities.json").read_text())[kind]
    result = load(STORED / f"{kind}.safetensors", stored_graph())
    assert_close(
        result.predict_proba(range(4)), torch.tensor(expected), atol=1e-4, rtol=0
    )
    assert result.ranking[0].metapath in result.model.metapaths
