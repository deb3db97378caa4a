"""Each example, in a small size. Guessing would score 0.25, or an AUROC of 0.5."""

import re
from importlib.util import find_spec

import pytest

from examples import han, link_prediction, temporal, training_loop
from tests.subprocesses import run, run_ranks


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
@pytest.mark.parametrize("model", ["graphmse", "hahe"])
def test_lightning_on_two_ranks(model):
    options = f"--model={model}", "--devices=2", "--num-authors=1000", "--epochs=6"
    output = run_ranks("--module", "examples.lightning_trainer", *options)
    assert float(re.findall(r"Validation accuracy: (.*)", output)[0]) > 0.4


def test_multi_process(tmp_path):
    run("-m", "examples.multi_process", "prepare", tmp_path, "--generated=0.002")
    output = run_ranks("-m", "examples.multi_process", "train", tmp_path, "--epochs=8")
    assert re.search(r"^ +1 .*-has_topic-> field$", output, re.MULTILINE)
    assert (tmp_path / "checkpoint.pt").exists()
