import pytest
import torch
from torch.testing import assert_close

from pyg_metapath.ops.activated_sum import activated_sum


def make_inputs(channels, device, counts=((3, 0, 40), (0, 0, 0), (1, 2, 5))):
    """Paths of three, one and two positions, whose prefixes repeat."""
    count = torch.tensor(counts, dtype=torch.int64)
    ptr = torch.nn.functional.pad(count.cumsum(1), (1, 0))
    rows, start = [], torch.full((3, 3), -1)
    for path, width in enumerate([3, 1, 2]):
        for i in range(width):
            start[path, i] = sum(map(len, rows))
            column = torch.randint(9, (int(ptr[path, -1]),))
            rows.append(column if i == width - 1 else column.sort().values)
    floats = (torch.randn(n, channels, device=device).requires_grad_() for n in (9, 3))
    return *floats, *(x.to(device) for x in (torch.cat(rows), start, ptr))


def plainly(table, bias, rows, start, ptr, is_sigmoid):
    out = []
    for own_bias, firsts, own_ptr in zip(bias, start.tolist(), ptr, strict=True):
        x = own_bias + sum(table[rows[i : i + own_ptr[-1]]] for i in firsts if i >= 0)
        each = x.sigmoid() if is_sigmoid else x.relu()
        out += [part.sum(dim=0) for part in each.split(own_ptr.diff().tolist())]
    return torch.stack(out).unflatten(0, (len(ptr), -1))


@pytest.mark.parametrize("channels", [1, 19, 600])
@pytest.mark.parametrize("is_sigmoid", [False, True])
def test_values_and_gradients_are_those_of_the_plain_definition(
    on, channels, is_sigmoid
):
    inputs = make_inputs(channels, on)
    fused, plain = (f(*inputs, is_sigmoid) for f in (activated_sum, plainly))
    assert_close(fused, plain)
    grad = torch.randn_like(plain).transpose(0, 1)  # Of the same shape, but strided.
    grads = (torch.autograd.grad(out, inputs[:2], grad) for out in (fused, plain))
    assert_close(*grads, atol=1e-4, rtol=1e-4)


def test_no_roots_give_no_rows_and_zero_gradients(on):
    inputs = make_inputs(4, on, counts=((), (), ()))
    out = activated_sum(*inputs, True)
    assert out.shape == (3, 0, 4)
    assert not any(grad.any() for grad in torch.autograd.grad(out.sum(), inputs[:2]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("is_sigmoid", [False, True])
def test_extreme_values_and_nan_come_through(on, is_sigmoid):
    x = torch.cat(
        [
            torch.linspace(-100, 100, 997),
            torch.tensor([torch.inf, -torch.inf, torch.nan]),
        ]
    )
    table, ids = x[None].to(on), torch.tensor([[0, 1]], device=on)
    out = activated_sum(
        table, torch.zeros_like(table), ids[0, :1], ids[:, :1], ids, is_sigmoid
    )
    expected = x.sigmoid() if is_sigmoid else x.relu()
    assert_close(out.cpu()[0, 0], expected, atol=1e-30, rtol=2e-5, equal_nan=True)


def test_it_is_a_well_formed_custom_op(on):
    results = torch.library.opcheck(activated_sum, (*make_inputs(5, on), True))
    assert set(results.values()) == {"SUCCESS"}


def test_threads_change_nothing(monkeypatch):
    inputs, results = make_inputs(70, "cpu"), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda n=threads: n)
        out = activated_sum(*inputs, True)
        results.append((out, torch.autograd.grad(out.square().sum(), inputs[:2])))
    assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("which", "value"), [(2, 9), (2, -1), (3, 10**6), (3, -2), (4, 10**6)]
)
def test_the_cpu_kernel_refuses_to_leave_its_arrays(which, value):
    inputs = make_inputs(4, "cpu")
    inputs[which].view(-1)[1] = value
    with pytest.raises((ValueError, IndexError), match="row"):
        activated_sum(*inputs, True)
