import pytest
import torch

from pyg_metapath.ops import backend


@pytest.fixture(params=["c++", "triton"])
def on(request, monkeypatch):
    """Selects the kernels, and returns their device. Without a GPU, Triton's run in its
    interpreter."""
    if request.param == "c++":
        return torch.device("cpu")
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        return torch.device("cuda")
    monkeypatch.setitem(backend._MODULES, "cpu", backend._MODULES["cuda"])
    return torch.device("cpu")
