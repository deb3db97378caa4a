import os

import pytest

from benchmarks.graphs import (
    DATA_SETTING,
    PAPER_SETTINGS,
    TARGETS,
    apply_split,
    load_real,
)
from pyg_metapath import MetaPathLoader, fit

pytestmark = pytest.mark.skipif(
    not os.environ.get(DATA_SETTING),
    reason=f"set {DATA_SETTING} to the folder of real graphs",
)


def test_a_raw_graph_gives_dense_instances_without_preparation(tmp_path, monkeypatch):
    data, path = load_real("dblp_magnn"), "author-paper-conference-paper-author"
    monkeypatch.chdir(tmp_path)
    batch = next(iter(MetaPathLoader(data, path, batch_size=512)))
    assert batch.instances[path].count.min() > 0
    assert not any(tmp_path.iterdir())


# One split varies more than the mean of ten that docs/benchmarks.md reports.
@pytest.mark.parametrize(
    ("name", "preset", "floor"),
    [
        ("dblp_gtn", "paper", 0.92),
        ("acm_gtn", "paper", 0.90),
        ("imdb_gtn", "paper", 0.54),
        ("dblp_gtn", None, 0.935),
        ("acm_gtn", None, 0.915),
        ("imdb_gtn", None, 0.63),
        ("yelp_hahe", None, 0.92),
    ],
)
def test_graphmse_scores(name, floor, preset):
    data, target = load_real(name), TARGETS[name]
    apply_split(data, target, split=0)
    settings = PAPER_SETTINGS[name] if preset == "paper" else {}
    result = fit(data, target, preset=preset, progress=False, **settings)
    assert result.scores["test"]["macro_f1"] > floor


def test_hahe_on_yelp():
    data = load_real("yelp_hahe")
    apply_split(data, "business", split=0)
    result = fit(data, "business", model="hahe", progress=False)
    assert {path.node_types[2] for path in result.model.metapaths} == {
        "user",
        "keyword",
    }
    assert result.scores["test"]["macro_f1"] > 0.91
