"""Both models under `torch.compile` and autocast."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

from pyg_metapath import MetaPathLoader, MetaPathSampler, fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.nn import HAHE, GraphMSE
from tests.graphs import AA, AB, random_multigraph, star

MODELS = {
    "linear": (GraphMSE, ["a-b-a", "a-b-c", "a-a"], {}),
    "hidden": (GraphMSE, ["a-b-a", "a-b-c"], {"hidden_channels": 8, "aggr": "mean"}),
    "hahe": (HAHE, ["a-b-a", "a-a"], {"hidden_channels": 8}),
}


@pytest.fixture
def data():
    data = random_multigraph(0, size=330, num_edges=900, widths={"a": 3, "b": 5})
    data["a"].y = torch.arange(330) % 3
    return data


def set_up(data, name, **options):
    kind, paths, settings = MODELS[name]
    model = kind.from_data(data, paths, 3, scale_features=True, **settings)
    options = {"batch_size": 16, "distinct_ends": kind is HAHE, **options}
    return model, MetaPathLoader(data, paths, 3, **options)


def gradients(model, out):
    return torch.autograd.grad(
        out.square().sum(), model.parameters(), materialize_grads=True
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_fixed_k_compiles_at_most_twice(data, name, device):
    torch.compiler.reset()
    model, loader = set_up(data, name, pad_to=4)
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model.to(device), backend=counter, fullgraph=True)
    assert len(loader) == 21  # The last batch is short.
    for batch in loader:
        batch = batch.to(device)
        out, expected = (f(batch.x_dict, batch.instances) for f in (compiled, model))
        assert_close(out, expected)
        assert_close(
            gradients(model, out), gradients(model, expected), atol=1e-4, rtol=1e-4
        )
    assert 1 <= counter.frame_count <= 2


@pytest.mark.parametrize("name", MODELS)
def test_the_loss_compiles_as_one_graph(data, name):
    torch.compiler.reset()
    model, loader = set_up(data, name, pad_to=4, num_workers=1)
    counter = CompileCounterWithBackend("eager")

    def loss(batch):
        y = batch["a"].y[: batch["a"].batch_size]
        return model.loss(batch.x_dict, batch.instances, y)

    compiled = torch.compile(loss, backend=counter, fullgraph=True)
    for batch in loader:
        torch.manual_seed(0)
        expected = loss(batch)
        torch.manual_seed(0)
        assert_close(compiled(batch.to("cpu")), expected)
    assert counter.frame_count <= 2


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("empty", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_autocast_is_close_to_single_precision(data, name, empty, dtype, device):
    for node_type in "ab":
        data[node_type].x = data[node_type].x.to(dtype)
    if empty:
        data[AA].edge_index = data[AB].edge_index = torch.empty(2, 0, dtype=torch.long)
    model, loader = set_up(data, name)
    model, batch = model.to(device), next(iter(loader)).to(device)
    expected = model(batch.x_dict, batch.instances)
    with torch.autocast(device.type, torch.bfloat16):
        out = model(batch.x_dict, batch.instances)
        loss = model.loss(batch.x_dict, batch.instances, batch["a"].y[:16])
    assert out.dtype == torch.bfloat16
    assert_close(out.float(), expected, atol=0.05, rtol=0.05)
    assert all(grad.isfinite().all() for grad in gradients(model, loss))


def test_fit_learns_within_autocast():
    data, path = planted_graph(400)
    with torch.autocast("cpu", torch.bfloat16):
        result = fit(
            data, "author", metapaths=[path], epochs=20, device="cpu", progress=False
        )
    assert result.scores["val"]["micro_f1"] > 0.7


def test_autocast_sums_many_instances_accurately(device):
    data = star(5000)
    data["b"].x = torch.rand(5000, 4)
    model = GraphMSE.from_data(data, ["a-b"], 2, hidden_channels=8, aggr="mean").to(
        device
    )
    found = MetaPathSampler(data, ["a-b"], -1).sample([0]).to(device)
    x_dict = data.to(device).x_dict
    with torch.autocast(device.type, torch.bfloat16):
        out = model.embed(x_dict, found)
    assert_close(out.float(), model.embed(x_dict, found), atol=0.02, rtol=0.02)
