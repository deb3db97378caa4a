import pytest
import torch
from scipy.sparse import csc_array, csr_array
from torch.testing import assert_close

from pyg_metapath.blend import blend
from pyg_metapath.solver.design import Design
from pyg_metapath.solver.ridge import resemblance, ridge
from pyg_metapath.task import Task

FORMS = [lambda x: x, lambda x: csr_array(x.numpy()), lambda x: csc_array(x.numpy())]


def refit_without(i, x, y, weight, penalty):
    """Weighted ridge with a free intercept, by its normal equations."""
    keep = torch.arange(len(x)) != i
    ones = torch.cat([x, torch.ones(len(x), 1)], dim=1).double()
    weighted = ones[keep].T * weight[keep]
    prior = torch.diag(torch.tensor([penalty] * x.size(1) + [0.0]))
    solution = torch.linalg.solve(
        weighted @ ones[keep] + prior, weighted @ y[keep].double()
    )
    return (ones[i] @ solution).float() - weight[keep] @ y[keep] / weight[keep].sum()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("width", [3, 90])
def test_left_out_predictions_equal_refitting(form, width):
    present = (torch.arange(65) % 7 > 0).float()
    x = (
        torch.rand(65, width)
        * (torch.rand(65, width) < torch.rand(width))
        * present[:, None]
    )
    y, weight = torch.randn(60, 2), torch.rand(60) + 0.5
    design = Design(form(x), present, weight)
    centred = x - present[:, None] * design.mean
    assert_close(weight @ centred[:60], torch.zeros(width), atol=1e-4, rtol=0)

    ((coefficients, left_out),) = ridge(design, y, weight, [2.0])
    penalty = 2 * float(centred[:60].square().sum(dim=1).mean())
    expected = [refit_without(i, centred[:60], y, weight, penalty) for i in range(60)]
    assert_close(left_out, torch.stack(expected), atol=1e-4, rtol=1e-3)
    assert_close(design.times(coefficients), centred @ coefficients)


def test_inputs_that_are_unique_to_each_root_predict_nothing():
    design = Design(csr_array(torch.eye(50).numpy()), torch.ones(50), torch.ones(50))
    ((_, left_out),) = ridge(design, torch.randn(50, 2), torch.ones(50), [1.0])
    assert left_out.abs().max() < 1e-5


@pytest.mark.parametrize("form", FORMS)
def test_constant_inputs_have_no_variance(form):
    x = torch.full((20, 30), 1234.567)
    assert Design(form(x), torch.ones(20), torch.ones(20)).variance == 0


def test_resemblance_is_a_standard_score():
    x = torch.randn(300, 40)
    design = Design(x, torch.ones(300), torch.ones(300))
    chance = torch.tensor(resemblance(design, [*torch.randn(400, 300, 2)]))
    assert abs(chance.mean()) < 0.2
    assert 0.75 < chance.std() < 1.25
    assert resemblance(design, [x[:, :2]])[0] > 20


def test_blend_recovers_weights_and_never_makes_one_negative():
    terms = torch.randn(3, 4000, 3)
    logits = 2 * terms[0] - terms[1] + torch.tensor([1.0, 0, -1])
    y = torch.multinomial(logits.softmax(dim=1), 1).view(-1)
    both = torch.stack([terms, terms * torch.tensor([1.0, -10, 1]).view(3, 1, 1)])
    weight = blend(both, Task(False, 3), y).weight
    assert weight[0, 1] == 0
    assert_close(weight[1], torch.tensor([2.0, 0.1, 0]), atol=0.08, rtol=0.05)
