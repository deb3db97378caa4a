import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import EndNodeSampler
from pyg_metapath.nn import HAHEConv
from tests.graphs import random_multigraph


@pytest.fixture
def found(data):
    return EndNodeSampler(data, ["a-b-a", "a-a"], 3).sample(range(8))


def test_hooks_of_pyg_fire_once_for_each_path(data, found):
    conv, shapes = HAHEConv(3, 7, found), []
    conv.register_propagate_forward_hook(lambda *args: shapes.append(args[2].shape))
    assert conv(data.x_dict, found).shape == (8, 2, 7)
    assert shapes == [(8, 7)] * 2


def test_plain_route_passes_gradcheck(data, found):
    conv, x = HAHEConv(3, 4, found).double(), data["a"].x.double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: conv({"a": x}, found), x)


@pytest.mark.parametrize("channels", [1, 19, 128])
def test_fused_route_equals_one_message_for_each_neighbour(channels):
    data = random_multigraph(0, 2000, 9000, widths={"a": 8})
    found = EndNodeSampler(data, ["a-b-a"]).sample(range(500))
    conv, x, results = HAHEConv(8, channels, found), data["a"].x.requires_grad_(), []
    for conv.fuse in (True, False):
        out = conv({"a": x}, found)
        results.append((out, torch.autograd.grad(out.sum(), x)))
    assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("fuse", [True, False])
def test_zero_rows_get_ordinary_gradients(data, found, fuse):
    conv, x = HAHEConv(3, 7, found), data["a"].x
    conv.fuse, x[::3] = fuse, 0
    conv({"a": x.requires_grad_()}, found).sum().backward()
    assert x.grad.abs().max() < 100


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_features_give_what_dense_ones_do(data, found, layout):
    conv, x, results = HAHEConv(3, 7, found, dropout=0.5), data["a"].x.relu(), []
    for own in (x, x.to_sparse(layout=layout)):
        torch.manual_seed(1)
        results.append(conv({"a": own}, found))
    assert_close(*results)


def test_ids_out_of_range_raise(data, found):
    found["a-a"].packed[0, 1] = 8
    with pytest.raises(IndexError):
        HAHEConv(3, 7, found)(data.x_dict, found)
