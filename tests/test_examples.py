"""Each example, in a small size. Guessing would score 0.25, or an AUROC of 0.5."""

import re
import sys
from importlib.util import find_spec

import pytest

from examples import han, link_prediction, multi_process, temporal, training_loop
from pyg_metapath.datasets import mag_shaped
from tests.subprocesses import run_ranks


@pytest.mark.parametrize(
    ("example", "size", "least"),
    [
        (training_loop, 800, 0.7),
        (han, 800, 0.7),
        (temporal, 100, 0.9),
        (link_prediction, 600, 0.8),
    ],
)
def test_example_learns(example, size, least):
    assert example.main(size) > least


@pytest.mark.skipif(not find_spec("lightning"), reason="needs Lightning")
def test_lightning_on_two_ranks(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = """
from examples.lightning_trainer import main
for model in "graphmse", "hahe":
    main(model=model, devices=2, num_authors=1000, epochs=6)
"""
    output = run_ranks("--no-python", sys.executable, "-c", code)
    graphmse, hahe = map(float, re.findall(r"Validation accuracy: (.*)", output))
    assert min(graphmse, hahe) > 0.4


def test_multi_process(tmp_path):
    multi_process.prepare(tmp_path, mag_shaped(scale=0.002, num_features=128))
    output = run_ranks("-m", "examples.multi_process", "train", tmp_path, "--epochs=8")
    assert re.search(r"^ +1 .*-has_topic-> field$", output, re.MULTILINE)
    assert (tmp_path / "checkpoint.pt").exists()
