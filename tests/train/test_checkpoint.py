import signal
import subprocess
import sys

import pytest
import torch

from pyg_metapath import fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.train.trainer import Trainer

OPTIONS = {"pretrain_epochs": 2, "epochs": 5, "batch_size": 12, "progress": False}
MODELS = {"graphmse": {"top_k": 2, "patience": 2, "lr": 0.02}, "hahe": {"max_hops": 2}}


@pytest.fixture
def data():
    return planted_graph(100)[0]


def outcome(result):
    history = [{**epoch, "seconds": 0} for epoch in result.history]
    return result.predict_proba().tolist(), result.ranking, history


@pytest.mark.parametrize("model", MODELS)
def test_a_run_stopped_after_every_epoch_ends_the_same(
    data, model, tmp_path, monkeypatch
):
    options = {"model": model, "device": "cpu", **OPTIONS, **MODELS[model]}
    expected = fit(data, "author", **options)
    options |= {"checkpoint": tmp_path / "run", "checkpoint_seconds": 0}
    train_epoch, calls = Trainer._train_epoch, []

    def stop_every_other(self, loss):
        calls.append(train_epoch(self, loss))
        if len(calls) % 2 == 0:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(Trainer, "_train_epoch", stop_every_other)
    for _ in range(len(expected.history) - 1):
        with pytest.raises(KeyboardInterrupt):
            fit(data, "author", **options)
    for _ in range(2):  # The second has nothing left to do.
        assert outcome(fit(data, "author", **options)) == outcome(expected)
    assert len(calls) == 2 * len(expected.history) - 1


def test_a_killed_process_resumes_with_the_seed_that_it_drew(data, tmp_path):
    script = f"""
import os, signal, torch
from pyg_metapath import fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.train.trainer import Trainer

validate = Trainer._validate
def validate_or_die(self):
    if len(self.history) == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    return validate(self)
Trainer._validate = validate_or_die
torch.manual_seed(0)
torch.set_num_threads({torch.get_num_threads()})
fit(planted_graph(100)[0], "author", seed=None, device="cpu", **{OPTIONS},
    checkpoint={str(tmp_path / "run")!r}, checkpoint_seconds=0)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    options = {"seed": None, "device": "cpu", **OPTIONS}
    expected = fit(data, "author", **options)
    resumed = fit(data, "author", checkpoint=tmp_path / "run", **options)
    assert outcome(resumed) == outcome(expected)


@pytest.mark.parametrize(
    "change", ["seed", "lr", "metapaths", "labels", "graph", "model"]
)
def test_the_checkpoint_of_another_run_is_refused_and_kept(data, change, tmp_path):
    options = {**OPTIONS, "epochs": 1, "checkpoint": tmp_path / "run"}
    fit(data, "author", **options)
    before = options["checkpoint"].read_bytes()
    data["author"].y = data["author"].y.roll(int(change == "labels"))
    data["venue"].x[0, 0] += change == "graph"
    changes = {"seed": 1, "lr": 0.1, "metapaths": ["author-paper"], "model": "hahe"}
    with pytest.raises(ValueError, match=f"differs in its .*{change}"):
        fit(
            data,
            "author",
            **options,
            **{k: v for k, v in changes.items() if k == change},
        )
    assert options["checkpoint"].read_bytes() == before


def test_other_files_are_refused_and_kept(data, tmp_path):
    torch.save({"weights": torch.ones(99)}, file := tmp_path / "run")
    for contents in (file.read_bytes(), file.read_bytes()[:300], b"notes", b""):
        file.write_bytes(contents)
        with pytest.raises(ValueError, match="is not a pyg_metapath checkpoint"):
            fit(data, "author", checkpoint=file, **OPTIONS)
        assert file.read_bytes() == contents


def test_a_damaged_checkpoint_or_a_bad_place_is_refused(data, tmp_path):
    fit(data, "author", checkpoint=(file := tmp_path / "run"), **OPTIONS)
    whole = file.read_bytes()
    file.write_bytes(
        whole[: len(whole) // 2] + bytes(500) + whole[len(whole) // 2 + 500 :]
    )
    with pytest.raises(ValueError, match="damaged"):
        fit(data, "author", checkpoint=file, **OPTIONS)
    with pytest.raises(NotADirectoryError):
        fit(data, "author", checkpoint=file / "run", **OPTIONS | {"epochs": 10**9})


def test_a_checkpoint_reads_no_more_of_the_graph_than_training(
    data, quick_fit, tmp_path
):
    data["venue", "in", "land"].edge_index = torch.zeros(2, 1, dtype=torch.int64)
    result = quick_fit(data, checkpoint=tmp_path / "state")  # 'land' has no size.
    assert max(map(len, result.model.metapaths)) == 2
