"""What keeps a GPU busy. Tensors on the meta device have no values, so a step that asks
for one, as a wait for a GPU would, fails there."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pyg_metapath import MetaPathLoader, enumerate_metapaths
from pyg_metapath.nn import HAHE, GraphMSE
from pyg_metapath.nn.encoders import projection
from tests.graphs import random_multigraph

MODELS = {
    "linear": (GraphMSE, {"dropout": 0.5, "aggr": "mean", "count_weight": True}),
    "hidden": (GraphMSE, {"hidden_channels": 8}),
    "deep": (GraphMSE, {"hidden_channels": [8, 8]}),
    "hahe": (HAHE, {"preferences": "table", "dropout": 0.1}),
}


def make_step(name, hops, device):
    data = random_multigraph(0, 40, 200, widths={"a": 3, "b": 5})
    kind, options = MODELS[name]
    paths = enumerate_metapaths(data, "a", hops)
    paths = [p for p in paths if kind is GraphMSE or p.node_types[-1] == "a"]
    model = kind.from_data(data, paths, 3, scale_features=True, **options).to(device)
    loader = MetaPathLoader(data, paths, 3, distinct_ends=kind is HAHE)
    batch, y = loader(range(9)).to(device), torch.zeros(9, device=device).long()

    def step():
        model.loss(batch.x_dict, batch.instances, y).backward()
        return model.classifier.weight.grad

    return step


@pytest.fixture(params=[0, 2**30], ids=["by instance", "by node"], autouse=True)
def _route(request, monkeypatch):
    monkeypatch.setattr(projection, "_CHEAP_ON_GPU", request.param)


@pytest.mark.parametrize("name", MODELS)
def test_a_step_needs_no_value_on_the_host(name):
    assert make_step(name, 2, "meta")().is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", MODELS)
def test_a_step_never_waits_for_cuda(name):
    (step := make_step(name, 2, "cuda"))()
    torch.cuda.set_sync_debug_mode("error")
    try:
        gradient = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert gradient.isfinite().all()


class Launches(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += not func.is_view
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["linear", "hidden"])
def test_operations_do_not_grow_with_the_paths(name):
    counts = []
    for step in [make_step(name, hops, "meta") for hops in (2, 3)]:
        with Launches() as launches:
            step()
        counts.append(launches.count)
    assert 0 < counts[0] == counts[1]
