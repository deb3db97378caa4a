"""What only a real GPU can show of training."""

import sys

import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import MetaPathLoader, fit
from pyg_metapath.train.trainer import Trainer
from tests.subprocesses import run_ranks
from tests.train.two_ranks import EXACT, PATHS, first_step, make_graph

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a CUDA device"
)

ONE_RANK = """
import sys, torch
from torch.nn.parallel import DistributedDataParallel
from tests.train.two_ranks import first_step, make_graph

torch.distributed.init_process_group("cpu:gloo,cuda:nccl")
step = first_step(make_graph(), range(100), DistributedDataParallel, "cuda")
torch.save(step, sys.argv[1])
torch.distributed.destroy_process_group()
"""


@pytest.fixture
def deterministic(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("hidden", [{}, {"hidden_channels": 8}])
def test_a_graph_on_the_gpu_is_fitted_as_on_the_cpu(hidden):
    options = EXACT["graphmse"] | hidden
    here = fit(make_graph(), "author", **options)
    there = fit(make_graph().cuda(), "author", **options | {"device": "cuda"})
    assert_close(there.predict_proba(), here.predict_proba(), atol=5e-3, rtol=0)


@pytest.mark.usefixtures("deterministic")
def test_deterministic_algorithms_repeat_a_fit(data, fit_any):
    first, second = (fit_any(data, device="cuda").predict_proba() for _ in range(2))
    assert torch.equal(first, second)


@pytest.mark.usefixtures("deterministic")
def test_a_stopped_run_resumes(data, quick_fit, model, tmp_path, monkeypatch):
    options = {"model": model, "max_hops": 2, "device": "cuda"}
    expected = quick_fit(data, **options).predict_proba()
    options |= {"checkpoint": tmp_path / "run", "checkpoint_seconds": 0}
    validate = Trainer._validate
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "_validate", lambda t: validate(t) if len(t.history) < 2 else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            quick_fit(data, **options)
    assert torch.equal(quick_fit(data, **options).predict_proba(), expected)


def test_a_loader_gathers_features_that_are_on_the_gpu(data):
    expected = MetaPathLoader(data, PATHS, sample_seed=0)(range(9)).x_dict
    loader = MetaPathLoader(data.to("cuda", "x"), PATHS, sample_seed=0)
    x_dict = loader(range(9)).x_dict
    assert all(x.is_cuda for x in x_dict.values())
    assert_close(x_dict, expected, check_device=False)


def test_one_nccl_rank_takes_the_step_of_the_cpu(tmp_path):
    run_ranks("--no-python", sys.executable, "-c", ONE_RANK, tmp_path / "step", count=1)
    expected = first_step(make_graph(), range(100), lambda model: model)
    assert_close(
        torch.load(tmp_path / "step"),
        expected,
        check_device=False,
        atol=1e-4,
        rtol=1e-3,
    )
