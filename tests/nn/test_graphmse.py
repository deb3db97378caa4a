import copy

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from pyg_metapath import MetaPath, MetaPathLoader, MetaPathSampler
from pyg_metapath.nn import GraphMSE
from tests.graphs import AA, AB, BC, make_graph
from tests.nn import graphmse_equations as equations

ROOTS = [3, 0, 1, 3, 6]  # Root 0 has no instance, and root 3 repeats.
Y = torch.tensor([0, 1, 2, 0, 1])


def make_model(data, sampler, **options):
    return GraphMSE.from_data(
        data, sampler.metapaths, 3, channels_per_type=4, **options
    )


def train_steps(model, x_dict, found, steps=3):
    optimizer = torch.optim.Adam(model.parameters(), 0.05, weight_decay=1e-3)
    for _ in range(steps):
        out, alignment = model.train()(x_dict, found, return_alignment_loss=True)
        optimizer.zero_grad()
        (F.cross_entropy(out, Y) + alignment).backward()
        optimizer.step()
    return model.eval()


@pytest.mark.parametrize("phase", ["pretraining", "selection", "evaluation"])
@pytest.mark.parametrize("hidden", [(), 6, (6, 5)])
@pytest.mark.parametrize(
    ("aggr", "intermediate"),
    [("sum", True), ("mean", True), ("sqrt", True), ("sum", False)],
)
def test_values_and_gradients_equal_the_papers_equations(
    data, sampler, aggr, intermediate, hidden, phase, device
):
    options = {"aggr": aggr, "intermediate": intermediate}
    model = (
        make_model(data, sampler, hidden_channels=hidden, **options).double().to(device)
    )
    x_dict = {t: x.double().to(device).requires_grad_() for t, x in data.x_dict.items()}
    found = sampler.sample(ROOTS, seed=0).to(device)
    model.pretraining = phase == "pretraining"
    model.train(phase != "evaluation")
    model.conv.selection.weight.copy_(torch.tensor([0.1, 0.2, 0.3, 0.4]))
    frozen = model.conv.selection.weight.clone()

    torch.manual_seed(1)
    shifts = (
        [int(torch.randint(1, 3, (1,), device=device))] if model.training else [1, 2]
    )
    torch.manual_seed(1)
    logits, alignment = model(x_dict, found, return_alignment_loss=True)
    loss = F.cross_entropy(logits, Y.to(device)) + alignment

    expected_logits, expected_loss, _ = equations.graphmse(
        model,
        x_dict,
        found,
        ROOTS,
        Y,
        other_blocks=lambda i: [(i - shift) % 3 for shift in shifts],
        alpha={"pretraining": [0.25] * 4, "selection": None, "evaluation": frozen}[
            phase
        ],
        **options,
    )
    assert_close(logits, expected_logits)
    assert_close(loss, expected_loss)
    leaves = [*model.parameters(), *x_dict.values()]
    assert_close(
        torch.autograd.grad(loss, leaves, materialize_grads=True),
        torch.autograd.grad(expected_loss, leaves, materialize_grads=True),
    )


def test_frozen_attention_tends_to_the_mean_over_training_roots(data, sampler):
    model, found = make_model(data, sampler), sampler.sample(ROOTS, seed=0)
    for _ in range(100):
        model(data.x_dict, found)
    *_, alpha = equations.graphmse(
        model, data.x_dict, found, ROOTS, Y, lambda i: [0], None, "sum", True
    )
    assert list(model.attention.values()) == pytest.approx(alpha.tolist(), abs=1e-5)


@pytest.mark.parametrize("featureless", [[], ["c"], ["a", "b", "c"]])
@pytest.mark.parametrize("hidden", [(), 6])
def test_prediction_is_the_same_in_any_batch(data, sampler, hidden, featureless):
    for node_type in featureless:
        del data[node_type].x
    x_dict = data.collect("x", allow_empty=True)
    model = make_model(data, sampler, hidden_channels=hidden, scale_features=True)
    train_steps(model, x_dict, sampler.sample(ROOTS, seed=0))
    expected = model(x_dict, sampler.sample(range(8), seed=4))
    assert expected.std(dim=0).min() > 0
    for size in (1, 3):
        loader = MetaPathLoader(
            data, sampler.metapaths, 2, batch_size=size, sample_seed=4
        )
        assert_close(
            torch.cat([model(b.x_dict, b.instances) for b in loader]), expected
        )


@pytest.mark.parametrize("relabel", [False, True])
def test_unseen_and_appended_nodes_have_zero_embeddings(relabel):
    seen = [(a, a % 3) for a in range(7)]
    data = make_graph({"a": 7, "b": 4}, {AB: seen})
    sampler = MetaPathSampler(data, ["a-b"])
    model = train_steps(make_model(data, sampler), {}, sampler.sample(ROOTS))

    grown = make_graph({"a": 10, "b": 6}, {AB: [*seen, (7, 3), (8, 5), (9, 0)]})
    found = MetaPathSampler(grown, ["a-b"]).sample([7, 8, 9, 0], relabel=relabel)
    unseen, appended, new_root, old_root = model.embed({}, found)
    assert_close(unseen, model.conv.encoders.biases[-1][0])
    assert_close(appended, unseen)
    assert_close(new_root, old_root)
    assert not torch.allclose(old_root, unseen)


def test_pruning_keeps_the_terms_of_the_best_paths(data, sampler):
    found = sampler.sample(ROOTS, seed=0)
    model = train_steps(make_model(data, sampler), data.x_dict, found)
    embedding, paths = model.embed(data.x_dict, found, return_paths=True)
    weight = model.conv.selection.weight
    dropped, kept = weight.argsort().split(2)

    pruned = copy.deepcopy(model).prune(2)
    assert set(pruned.metapaths) == {model.metapaths[i] for i in kept}
    assert sum(pruned.attention.values()) == pytest.approx(1)
    fewer = MetaPathSampler(data, pruned.metapaths, 2).sample(ROOTS, seed=0)
    expected = embedding - (paths * weight.unsqueeze(1))[:, dropped].sum(dim=1)
    assert_close(pruned.embed(data.x_dict, fewer), expected)
    assert train_steps(pruned, data.x_dict, fewer)(data.x_dict, fewer).isfinite().all()
    with pytest.raises(KeyError, match="not among the paths"):
        pruned.prune([model.metapaths[dropped[0]]])


def test_without_alignment_its_loss_is_zero(data, sampler):
    model = make_model(data, sampler, align=False)
    assert model(data.x_dict, sampler.sample(ROOTS), return_alignment_loss=True)[1] == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("hidden", [(), 6])
@pytest.mark.parametrize("roots", [[], [0, 1]])
@pytest.mark.parametrize("relabel", [False, True])
def test_empty_input_gives_finite_output_and_gradients(roots, hidden, dtype, relabel):
    data = make_graph({"a": 2, "b": 2, "c": 0}, {AB: [], BC: [], AA: []})
    data["a"].x = torch.ones(2, 3)
    sampler = MetaPathSampler(data, ["a-b-c", "a-a"])
    options = {"aggr": "mean", "dropout": 0.5, "scale_features": True}
    model = make_model(data, sampler, hidden_channels=hidden, **options).to(dtype)
    x_dict = {"a": data["a"].x[roots]} if relabel else data.x_dict
    found = sampler.sample(roots, relabel=relabel)
    out, alignment = model(x_dict, found, return_alignment_loss=True)
    (out.sum() + alignment).backward()
    assert out.shape == (len(roots), 3)
    grads = [p.grad for p in model.parameters() if p.grad is not None]
    assert all(t.isfinite().all() for t in [out, alignment, *grads, *model.buffers()])


def test_scaling_removes_the_units_of_features(data, sampler):
    found, outputs = sampler.sample(ROOTS, seed=0), []
    for unit, origin in [(1, 0), (torch.tensor([1e4, 1e-2, 1, 7, 1]), 20)]:
        data["b"].x = (data["b"].x.double() + origin) * unit
        torch.manual_seed(0)
        outputs.append(
            make_model(data, sampler, scale_features=True)(data.x_dict, found)
        )
    assert_close(*outputs, atol=1e-4, rtol=1e-4)


def test_state_dict_and_reset(data, sampler):
    del data["c"].x
    found = sampler.sample(ROOTS, seed=0)
    model = train_steps(make_model(data, sampler), data.x_dict, found)
    twin = make_model(data, sampler).eval()
    twin.load_state_dict(model.state_dict())
    assert_close(twin(data.x_dict, found), model(data.x_dict, found))
    twin.reset_parameters()
    assert set(twin.attention.values()) == {0.25}
    assert not any(map(torch.equal, twin.parameters(), model.parameters()))


def test_reset_reaches_the_activation(data, sampler):
    model = GraphMSE.from_data(
        data, sampler.metapaths, 2, hidden_channels=4, act="prelu"
    )
    (act,) = (m for m in model.modules() if isinstance(m, torch.nn.PReLU))
    act.weight.data.fill_(9)
    model.reset_parameters()
    assert act.weight.item() == 0.25


def test_type_without_features_or_size_is_named():
    with pytest.raises(ValueError, match="'b' has no features"):
        GraphMSE({"a": 3}, 2, [MetaPath([AB])])
