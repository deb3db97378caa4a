from functools import partial

import pytest

import pyg_metapath
from pyg_metapath.datasets import planted_graph


@pytest.fixture
def data():
    return planted_graph(200)[0]


@pytest.fixture(params=["graphmse", "hahe"])
def model(request):
    return request.param


@pytest.fixture
def quick_fit():
    return partial(
        pyg_metapath.fit, target="author", pretrain_epochs=1, epochs=3, progress=False
    )
