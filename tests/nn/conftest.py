import pytest

from pyg_metapath import MetaPathSampler
from tests.graphs import random_multigraph


@pytest.fixture
def data():
    return random_multigraph(0, widths={"a": 3, "b": 5, "c": 2})


@pytest.fixture
def sampler(data):
    return MetaPathSampler(data, ["a-b", "a-b-c", "a-a", "a-b-a-b"], 2)
