import pytest
import torch

from pyg_metapath.train.runtime import choose_device


@pytest.mark.parametrize(("num_gpus", "expected"), [(1, "cpu"), (2, "cuda:1")])
def test_ranks_take_a_gpu_each_or_none(num_gpus, expected, monkeypatch):
    launch = {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "RANK": "1",
        "LOCAL_RANK": "1",
    }
    for name, value in launch.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: num_gpus)
    assert choose_device("auto") == torch.device(expected)
