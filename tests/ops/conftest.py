import pytest
import torch

from pyg_metapath.ops import backend


@pytest.fixture(params=["c++", "triton"])
def on(request):
    """Selects the kernels, and returns their device."""
    if request.param == "c++":
        return torch.device("cpu")
    return request.getfixturevalue("on_triton")


@pytest.fixture
def on_triton(monkeypatch):
    """Without a GPU, Triton's kernels run in its interpreter."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        return torch.device("cuda")
    monkeypatch.setitem(backend._MODULES, "cpu", backend._MODULES["cuda"])
    return torch.device("cpu")
