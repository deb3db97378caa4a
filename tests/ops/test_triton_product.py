"""`activated_product`, which has Triton's kernel alone."""

import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import MetaPathSampler
from pyg_metapath.nn import GraphMSEConv
from pyg_metapath.nn.encoders import hidden
from pyg_metapath.ops.activated_product import activated_product
from tests.graphs import AA, AB, BA, BC, random_multigraph

PATHS = [[AB, BA, AA], [AB, BC], [AB], [AA, AA]]


@pytest.fixture
def case(on_triton, monkeypatch):
    """Makes a layer that takes the operator, and its inputs. One path is empty."""
    monkeypatch.setattr(hidden, "is_cheap_for_all", lambda *_: False)
    encoders = hidden.HiddenEncoders
    monkeypatch.setattr(encoders, "_sum_by_path", encoders._sum_by_instance)

    def make(widths, channels, roots=range(9), **options):
        data = random_multigraph(
            0, 20, 90, widths=dict(zip("abc", widths, strict=True))
        )
        data[BC].edge_index = data[BC].edge_index[:, :0]
        found = MetaPathSampler(data, PATHS, 3).sample(roots, seed=0).to(on_triton)
        x_dict = {t: x.to(on_triton) for t, x in data.x_dict.items()}
        widths = {t: x.size(1) for t, x in x_dict.items()}
        conv = GraphMSEConv(widths, 5, found, channels, **options).to(on_triton)
        return conv, x_dict, found

    return make


def assert_is_plain(conv, x_dict, found):
    wanted = [x for x in (*conv.parameters(), *x_dict.values()) if x.requires_grad]
    results = []
    for conv.fuse in (True, False):
        out, paths = conv(x_dict, found, return_paths=True)
        loss = out.sum() + paths.square().sum()
        results.append(
            (paths, torch.autograd.grad(loss, wanted, materialize_grads=True))
        )
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("widths", "channels", "options"),
    [
        ((3, 5, 2), 1, {}),
        ((36, 8, 4), 132, {}),
        ((70, 1, 9), 19, {"act": "relu"}),
        ((3, 5, 2), 16, {"intermediate": False}),
    ],
)
@pytest.mark.parametrize("learned", ["", "b"])
def test_values_and_gradients_are_those_of_the_plain_definition(
    case, widths, channels, options, learned
):
    conv, x_dict, found = case(widths, channels, **options)
    assert max(own.num_instances for own in found.values()) > 128  # Several tiles.
    for node_type in learned:
        x_dict[node_type].requires_grad_()
    assert_is_plain(conv, x_dict, found)


def test_features_may_be_strided_misaligned_or_sparse(case):
    conv, x_dict, found = case((8, 8, 8), 8)
    shifted = torch.cat([x_dict["a"].new_zeros(1), x_dict["a"].flatten()])[1:]
    x_dict["a"] = shifted.view(-1, 8).requires_grad_()
    x_dict["b"] = x_dict["b"].T.contiguous().T.requires_grad_()
    x_dict["c"] = x_dict["c"].to_sparse()
    assert_is_plain(conv, x_dict, found)


def test_no_roots_give_no_rows_and_zero_gradients(case):
    conv, x_dict, found = case((3, 5, 2), 4, roots=[])
    out = conv(x_dict, found)
    assert out.shape == (0, 5)
    assert not any(
        x.any() for x in torch.autograd.grad(out.sum(), [*conv.encoders.first])
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_nan_reaches_only_the_roots_that_read_it(case):
    conv, x_dict, found = case((3, 5, 2), 4)
    x_dict["b"][found[[AB]].packed[0, 1]] = torch.nan
    fused = conv.eval()(x_dict, found, return_paths=True)[1]
    conv.fuse = False
    assert 0 < fused[:, 2].isnan().sum() < fused[:, 2].numel()
    assert_close(fused, conv(x_dict, found, return_paths=True)[1], equal_nan=True)


def test_a_batch_trains_after_a_pass_in_inference_mode(case):
    conv, x_dict, found = case((3, 5, 2), 4)
    with torch.inference_mode():
        conv.eval()(x_dict, found)
    assert conv(x_dict, found).requires_grad


def test_ids_of_another_type_are_refused(case):
    conv, x_dict, found = case((3, 5, 2), 4)
    with pytest.raises(TypeError, match=r"int64 \(got torch.int32"):
        conv(x_dict, found.apply(lambda x: x.int() if x.dim() > 1 else x))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_features_left_on_the_cpu_are_refused(case):
    conv, x_dict, found = case((3, 5, 2), 4)
    with pytest.raises(ValueError, match=r"one device \(got cpu and cuda"):
        conv(x_dict | {"a": x_dict["a"].cpu()}, found)


def test_it_is_a_well_formed_custom_op(case, monkeypatch):
    conv, x_dict, found = case((3, 5, 2), 4, roots=[1, 2])
    calls = []
    monkeypatch.setattr(
        hidden, "activated_product", lambda *a: calls.append(a) or activated_product(*a)
    )
    conv(x_dict | {"b": x_dict["b"].requires_grad_()}, found)
    assert set(torch.library.opcheck(activated_product, *calls).values()) == {"SUCCESS"}
