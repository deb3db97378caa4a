import pytest
import torch
from torch.testing import assert_close

from pyg_metapath.nn.neighborhood import Neighborhood
from pyg_metapath.ops.attention import attention


def make_inputs(channels, device):
    count = torch.tensor([1, 70, 4, 2])
    ptr = torch.nn.functional.pad(count.cumsum(0), (1, 0))
    kept = (torch.rand(77) < 0.8).index_fill_(0, ptr[:-1], True)
    edges = torch.randint(9, (77,)), torch.repeat_interleave(count), ptr, kept
    node, root = (torch.randn(n, channels, device=device) for n in (9, 4))
    node[3] = root[2] = 0
    return (
        node.requires_grad_(),
        root.requires_grad_(),
        Neighborhood(*(x.to(device) for x in edges)),
    )


@pytest.mark.parametrize("channels", [2, 33, 128])
def test_values_and_gradients_are_those_of_the_plain_definition(on, channels):
    node, root, edges = make_inputs(channels, on)
    weight = edges.weights(root[edges.target], node[edges.source])
    messages = weight[:, None] * node[edges.source]
    plain = torch.zeros_like(root).index_add(0, edges.target, messages)
    fused, fused_weight, _ = attention(node, root, edges.ptr, edges.source, edges.kept)
    assert_close((fused, fused_weight), (plain, weight))
    grad = torch.randn_like(plain)
    grads = (torch.autograd.grad(out, (node, root), grad) for out in (fused, plain))
    assert_close(*grads, atol=1e-4, rtol=1e-4)


def test_it_is_a_well_formed_custom_op(on):
    node, root, edges = make_inputs(5, on)
    inputs = node, root, edges.ptr, edges.source, edges.kept
    assert set(torch.library.opcheck(attention, inputs).values()) == {"SUCCESS"}
