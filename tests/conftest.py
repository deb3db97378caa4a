import gc
from functools import partial

import pytest
import torch

from pyg_metapath import fit
from pyg_metapath.datasets import planted_graph


def pytest_collection_finish():
    gc.freeze()  # Or each collection walks through all that torch and PyG import.


def pytest_unconfigure():
    gc.unfreeze()  # Or Triton reports its objects as leaked.


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device(request.param)


@pytest.fixture
def data():
    return planted_graph(200)[0]


@pytest.fixture(params=["graphmse", "hahe"])
def model(request):
    return request.param


@pytest.fixture
def quick_fit():
    """A few epochs of gradient descent."""
    return partial(fit, target="author", pretrain_epochs=1, epochs=3, progress=False)


@pytest.fixture
def solve():
    return partial(fit, target="author", solver="ridge", progress=False)


@pytest.fixture(params=["solved", "linear", "hidden", "hahe"])
def fit_any(request, quick_fit, solve):
    """Each kind of model in turn."""
    return {
        "solved": partial(solve, max_hops=2),
        "linear": quick_fit,
        "hidden": partial(quick_fit, hidden_channels=8, aggr="sqrt", top_k=5),
        "hahe": partial(quick_fit, model="hahe", max_hops=2),
    }[request.param]
