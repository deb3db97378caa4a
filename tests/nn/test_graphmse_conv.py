import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.nn import MessagePassing

from benchmarks.memory import LiveTensors
from pyg_metapath import MetaPathSampler
from pyg_metapath.nn import GraphMSEConv
from pyg_metapath.nn.dropout import dropout
from pyg_metapath.ops.sparse_product import CsrRows, sparse_if_faster
from tests.graphs import random_multigraph

WIDTHS = {"a": 3, "b": 5, "c": 2}


@pytest.mark.parametrize(
    ("hidden", "step"),
    [((), "message_and_aggregate"), (4, "message_and_aggregate"), ([4, 4], "message")],
)
def test_hooks_of_pyg_fire_once(data, sampler, hidden, step):
    conv, calls = GraphMSEConv(WIDTHS, 7, sampler.metapaths, hidden), []
    assert isinstance(conv, MessagePassing)
    getattr(conv, f"register_{step}_forward_hook")(lambda *_: calls.append(step))
    conv.register_propagate_forward_hook(lambda *args: calls.append(args[2].shape))
    assert conv(data.x_dict, sampler.sample(range(8))).shape == (8, 7)
    assert calls == [step, (4, 8, 7)]


@pytest.mark.parametrize(
    "options", [{}, {"hidden_channels": 4}, {"hidden_channels": 20, "act": "relu"}]
)
@pytest.mark.parametrize("limits", [0, 2**30])
def test_fused_route_equals_one_message_for_each_instance(
    data, sampler, options, limits, device, monkeypatch
):
    conv = GraphMSEConv(WIDTHS, 7, sampler.metapaths, **options).to(device)
    found = sampler.sample(range(8)).to(device)
    x_dict = {t: x.to(device).requires_grad_() for t, x in data.x_dict.items()}

    def run():
        out = conv(x_dict, found)
        return out, torch.autograd.grad(
            out.square().sum(), [*conv.parameters(), *x_dict.values()]
        )

    conv.fuse = False
    expected = run()
    for name in (
        "linear._MAX_SUMS",
        "hidden._MAX_KEPT",
        "projection._CHEAP_ON_CPU",
        "projection._CHEAP_ON_GPU",
    ):
        monkeypatch.setattr(f"pyg_metapath.nn.encoders.{name}", limits)
    conv.fuse = True
    assert_close(run(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("density", [0.05, 1])
@pytest.mark.parametrize("autocast", [False, True])
def test_a_large_table_is_computed_again_and_not_kept(density, autocast, monkeypatch):
    data = random_multigraph(0, 40, 600, widths=dict.fromkeys("abc", 100))
    x_dict = {t: x * (torch.rand_like(x) < density) for t, x in data.x_dict.items()}
    sampler = MetaPathSampler(data, ["a-b-a"], 10)
    conv, found = GraphMSEConv(100, 8, sampler.metapaths, 64), sampler.sample(range(9))
    monkeypatch.setattr("pyg_metapath.nn.encoders.projection._CHEAP_ON_CPU", 0)
    monkeypatch.setattr("pyg_metapath.nn.encoders.projection._CACHED_ROWS", 7)

    def run():
        with LiveTensors() as live, torch.autocast("cpu", enabled=autocast):
            out = conv(x_dict, found)
        return live.held, torch.autograd.grad(out.sum(), [*conv.parameters()])

    held, expected = run()
    monkeypatch.setattr("pyg_metapath.nn.encoders.hidden._MAX_KEPT", 0)
    lean, gradients = run()
    assert lean < held - 40 * 64 * 4
    for own, other in zip(gradients, expected, strict=True):
        assert (own - other).norm() <= (0.02 if autocast else 1e-5) * other.norm()


@pytest.mark.parametrize("hidden", [(), 4])
def test_padding_is_never_read(data, sampler, hidden):
    conv = GraphMSEConv(WIDTHS, 7, sampler.metapaths, hidden)
    clean, dirty = (sampler.sample(range(8), seed=0) for _ in range(2))
    for found in dirty.values():
        found.index[~found.mask] = 1
    assert torch.equal(conv(data.x_dict, dirty), conv(data.x_dict, clean))


def test_a_whole_graph_in_half_precision_is_not_widened(device):
    data = random_multigraph(0, 5000, 20_000, widths={"a": 32, "b": 32})
    found = MetaPathSampler(data, "a-b-a", 3).sample(range(4)).to(device)
    conv = GraphMSEConv(32, 8, found, 64).to(device)
    x_dict = {t: x.to(device, torch.bfloat16) for t, x in data.x_dict.items()}
    with LargestTensor() as largest, torch.autocast(device.type, torch.bfloat16):
        conv(x_dict, found).sum().backward()
    assert largest.numel < 5000 * 32


class LargestTensor(TorchDispatchMode):
    numel = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        out = func(*args, **kwargs or {})
        if isinstance(out, torch.Tensor):
            self.numel = max(self.numel, out.numel())
        return out


@pytest.mark.parametrize("hidden", [(), 4])
def test_features_are_never_gathered_for_each_instance(hidden):
    data = random_multigraph(0, 20, 600, widths=dict.fromkeys("abc", 100))
    sampler = MetaPathSampler(data, ["a-b-a-b"], 10)
    conv, found = (
        GraphMSEConv(100, 8, sampler.metapaths, hidden),
        sampler.sample(range(20)),
    )
    with LargestTensor() as largest:
        conv(data.x_dict, found).sum().backward()
    assert 0 < largest.numel <= found["a-b-a-b"].num_instances * 8


def test_mismatched_input_is_named(data, sampler):
    conv, found = GraphMSEConv(WIDTHS, 7, sampler.metapaths), sampler.sample([1])
    with pytest.raises(KeyError, match="no features for 'c'"):
        conv({t: data[t].x for t in "ab"}, found)
    with pytest.raises(ValueError, match=r"'b' must have shape \[11, 5\]"):
        conv({**data.x_dict, "b": torch.ones(11, 4)}, found)
    with pytest.raises(ValueError, match="batch's features"):
        conv(data.x_dict, sampler.sample([1], relabel=True))
    with pytest.raises(KeyError, match="lacks 'a -to-> b'"):
        conv(data.x_dict, {})
    with pytest.raises(ValueError, match="no entry for 'b'"):
        GraphMSEConv({"a": 3}, 7, sampler.metapaths)


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    x = torch.ones(100_001, 5)
    out = dropout(x, p, training=True)
    assert (out == 0).float().mean(dim=0).tolist() == pytest.approx([p] * 5, abs=0.01)
    assert float(out.mean()) == pytest.approx(1, abs=0.02)
    assert torch.equal(dropout(x, p, training=False), x)


def test_count_weight_adds_the_log_of_the_count(data, sampler):
    conv = GraphMSEConv(WIDTHS, 7, sampler.metapaths, aggr="mean", count_weight=True)
    found = sampler.sample(range(8))
    before = conv(data.x_dict, found, return_paths=True)[1]
    torch.nn.init.ones_(conv.encoders.count_weight[1])
    gain = conv(data.x_dict, found, return_paths=True)[1] - before
    assert_close(gain[:, 1, 0], found["a-b-c"].count.log1p())
    assert not gain[:, [0, 2, 3]].any()


@pytest.mark.parametrize("hidden", [(), 4])
def test_skipping_the_zeros_of_a_bag_of_words_changes_nothing(data, sampler, hidden):
    words = {t: (torch.rand(len(x), 200) < 0.01) * 3.0 for t, x in data.x_dict.items()}
    assert isinstance(sparse_if_faster(words["b"]), CsrRows)
    conv, found = (
        GraphMSEConv(200, 7, sampler.metapaths, hidden),
        sampler.sample(range(8)),
    )
    results = []
    for dense in (False, True):
        out = conv({t: x.requires_grad_(dense) for t, x in words.items()}, found)
        results.append(
            (out, torch.autograd.grad(out.square().sum(), conv.parameters()))
        )
    assert_close(*results)


@pytest.mark.parametrize("hidden", [(), 4])
def test_a_nan_in_an_unused_node_reaches_no_gradient(data, sampler, hidden):
    conv, data["b"].x[-1] = (
        GraphMSEConv(WIDTHS, 7, sampler.metapaths, hidden),
        torch.nan,
    )
    conv(data.x_dict, sampler.sample(range(8))).sum().backward()
    assert all(p.grad.isfinite().all() for p in conv.parameters())


def test_frozen_weights_stay_frozen_when_paths_are_dropped(sampler):
    conv = GraphMSEConv(WIDTHS, 7, sampler.metapaths, 4, count_weight=True)
    conv.requires_grad_(False).keep([1])
    assert not any(p.requires_grad for p in conv.parameters())


def test_the_output_keeps_its_precision_under_autocast(data, sampler):
    conv = GraphMSEConv(WIDTHS, 7, sampler.metapaths)
    with torch.autocast("cpu"):
        assert conv(data.x_dict, sampler.sample(range(8))).dtype == torch.float32


@pytest.mark.parametrize("hidden", [(), 4])
def test_torch_func_gives_the_same_gradients(data, sampler, hidden):
    words = {t: (torch.rand(len(x), 200) < 0.05) * 1.0 for t, x in data.x_dict.items()}
    conv = GraphMSEConv(200, 7, sampler.metapaths, hidden).eval()
    inputs, weights = (
        (words, sampler.sample(range(8))),
        dict(conv.encoders.named_parameters("encoders")),
    )
    grads = torch.func.grad(
        lambda w: torch.func.functional_call(conv, w, inputs).sum()
    )(weights)
    expected = torch.autograd.grad(conv(*inputs).sum(), [*weights.values()])
    assert_close([*grads.values()], [*expected])
