"""That the benchmarks compare like with like. No test looks at a time."""

import json

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.testing import assert_close

from benchmarks import scaling, waiting
from benchmarks.samplers.__main__ import main
from benchmarks.samplers.validity import find_fault
from benchmarks.textbook import TextbookConv
from pyg_metapath import MetaPathSampler, enumerate_metapaths
from pyg_metapath.nn import GraphMSEConv

RING = csr_array(np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]))


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ([[0, 1], [0, 2]], None),
        ([[-1, -1], [0, 2]], "padding"),
        ([[1, 0], [1, 2]], "start at its root"),
        ([[0, 1], [-1, -1]], "lacks"),
        ([[0, 1], [0, 0]], "not in the graph"),
        ([[0, 1], [0, 1]], "twice"),
        ([[0, 1, 0], [0, 1, 2], [0, 2, 1]], "did not grow"),
    ],
)
def test_a_wrong_sample_is_caught(rows, fault):
    hops = [RING] * (len(rows[0]) - 1)
    found = find_fault(np.array([rows]), np.array([0]), hops, 2, False, True)
    assert found is None if fault is None else fault in found


def test_the_samplers_are_compared_on_a_graph_of_ones_own(data, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.samplers.floor._BYTES", 2**20)
    torch.save(data, file := tmp_path / "graph.pt")
    words = "--parts grid --rivals torch --threads 1 --bounds 2 --batch-sizes 8"
    main(
        [
            *words.split(),
            "--graphs",
            str(file),
            "--path",
            "author-paper-venue",
            "--out",
            str(tmp_path),
        ]
    )
    (suite,) = json.loads((tmp_path / "results.json").read_text())["suites"]
    assert [case["rivals"]["ours"]["instances"] for case in suite["cases"]] == [16, 16]
    assert "torch" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert (tmp_path / "grid.png").stat().st_size > 0


@pytest.mark.parametrize("hidden", [(), 8])
def test_the_textbook_layer_gives_our_results(data, hidden):
    paths = enumerate_metapaths(data, "author", 2)
    conv = GraphMSEConv(
        {t: x.size(1) for t, x in data.x_dict.items()}, 6, paths, hidden
    )
    inputs = data.x_dict, MetaPathSampler(data, paths).sample(range(9))
    assert_close(TextbookConv(conv)(*inputs), conv(*inputs), atol=1e-4, rtol=1e-4)


def test_scaling_is_reported_for_each_path(capsys, monkeypatch):
    monkeypatch.setattr("benchmarks.samplers.floor._BYTES", 2**16)
    scaling.main(["--scale", "0.0005", "--batch-sizes", "2"])
    assert capsys.readouterr().out.count("x |\n") == 5


def test_waiting_is_reported_for_both_encoders(capsys):
    waiting.main(["--scale", "0.0005", "--batch-sizes", "2", "--steps", "1"])
    assert capsys.readouterr().out.count("% |") == 2
