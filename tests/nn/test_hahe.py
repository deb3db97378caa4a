import copy

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from pyg_metapath import EndNodeSampler, MetaPathLoader, MetaPathSampler
from pyg_metapath.nn import HAHE, GraphMSE, classification_loss
from tests.graphs import AB, BA, make_graph, random_multigraph
from tests.nn.hahe_equations import hahe

PATHS = ["a-b-a", "a-a", "a-a-b-a"]
ROOTS = [3, 0, 5, 3, 1, 7]  # Nodes 0 and 7 are isolated.


def make_model(data, **options):
    return HAHE.from_data(data, PATHS, 3, 6, preference_channels=4, **options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [EndNodeSampler, MetaPathSampler])
@pytest.mark.parametrize(
    "options",
    [
        {"structure": "ends", "node_features": False, "preferences": "table"},
        {"structure": "ends"},
        {"structure": "middles", "combine": "avg"},
        {"structure": None, "combine": "max"},
    ],
)
def test_values_and_gradients_equal_the_papers_equations(
    data, options, kind, dtype, device
):
    model = make_model(data, **options).to(device, dtype)
    found = kind(data, PATHS, 3).sample(ROOTS)
    y = torch.tensor([0, 1, 2, 0, 1, 2], device=device)
    expected = hahe(model, data, found, ROOTS, options["structure"])[0]
    inputs = {"a": data["a"].x.to(device)}, found.to(device)
    close = {"atol": 1e-5, "rtol": 1e-4}  # The graph is stored in single precision.
    assert_close(model(*inputs), expected, **close)

    losses = model.loss(*inputs, y), -expected.softmax(1)[range(6), y].log().mean()
    parameters = list(model.parameters())
    grads = [
        torch.autograd.grad(loss, parameters, allow_unused=True) for loss in losses
    ]
    assert_close(*grads, **close)


def test_attention_can_be_read(data):
    model, found = make_model(data), EndNodeSampler(data, PATHS, 3).sample(ROOTS, 0)
    _, gammas, alphas = hahe(model, data, found, ROOTS, "ends")
    (batch,) = MetaPathLoader(
        data, PATHS, 3, ROOTS, 6, distinct_ends=True, sample_seed=0
    )
    assert_close(
        model.path_attention(batch.x_dict, batch.instances), torch.stack(gammas)
    )
    attention = model.neighbor_attention(batch.x_dict, batch.instances)
    for p, (index, weight) in enumerate(attention.values()):
        assert not weight[index < 0].any()
        for row, used in enumerate(index >= 0):
            nodes, weights = zip(*alphas[row][p], strict=True)
            assert index[row, used].tolist() == list(nodes)
            assert_close(weight[row, used], torch.tensor(weights))


@pytest.mark.parametrize("preferences", ["derived", "table"])
def test_prediction_is_the_same_in_any_batch(preferences):
    data = random_multigraph(0, 300, 900, widths={"a": 3})
    model = make_model(data, preferences=preferences, dropout=0.5).eval()
    expected = model(data.x_dict, EndNodeSampler(data, PATHS).sample(range(300), 0))
    roots = [9, 250, 9, 31]
    for size in (1, 4):
        loader = MetaPathLoader(
            data, PATHS, 100, roots, size, distinct_ends=True, sample_seed=0
        )
        assert_close(
            torch.cat([model(b.x_dict, b.instances) for b in loader]), expected[roots]
        )
        with model.frozen():
            out = torch.cat([model(b.x_dict, b.instances) for b in loader])
        assert_close(out, expected[roots])


def test_pretraining_fits_each_path_alone(data):
    model, found = make_model(data), EndNodeSampler(data, PATHS).sample(ROOTS)
    model.pretraining, y = True, torch.tensor([0, 1, 2, 0, 1, 2])
    alone = copy.deepcopy(model).prune(["a-a"])
    for each in (model, alone):
        each.loss(data.x_dict, found, y).backward()
    pairs = model.conv.branches[1], alone.conv.branches[0]
    assert_close(*([p.grad for p in branch.parameters()] for branch in pairs))
    assert model.preference.lin.weight.grad is None


@pytest.mark.parametrize("shape", [(5,), (5, 1), (5, 3)])
def test_the_loss_leaves_out_negative_labels(shape):
    logits, y = torch.randn(5, 3), torch.randint(2, shape)
    y[3:] = -1
    assert_close(classification_loss(logits, y), classification_loss(logits[:3], y[:3]))


def test_a_graph_that_has_lost_nodes_is_refused(data):
    smaller = random_multigraph(0, size=6)
    model = make_model(data, node_features=False).for_graph(smaller)
    with pytest.raises(ValueError, match="appended, but not removed"):
        model({}, EndNodeSampler(smaller, PATHS).sample([1]))


def test_multi_label_loss():
    logits, y = torch.randn(5, 3), torch.randint(2, (5, 3))
    expected = F.binary_cross_entropy(logits.sigmoid(), y.float())
    assert_close(classification_loss(logits, y), expected)


@pytest.mark.parametrize("preferences", ["derived", "table"])
def test_only_derived_preferences_learn_for_unlabelled_nodes(data, preferences):
    model = make_model(data, preferences=preferences)
    model.preference.lin.requires_grad_(False)
    unlabelled = torch.randn(1, 3, 6), torch.tensor([5])
    before = model.preference(*unlabelled)
    found = EndNodeSampler(data, PATHS).sample([3])
    model.loss(data.x_dict, found, torch.tensor([1])).backward()
    torch.optim.SGD(model.parameters(), lr=1).step()
    assert torch.equal(model.preference(*unlabelled), before) == (
        preferences == "table"
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("roots", [[], [0, 1]])
def test_empty_input_gives_finite_output_and_gradients(roots, dtype):
    data = make_graph({"a": 2, "b": 0}, {AB: [], BA: []})
    model = HAHE.from_data(data, ["a-b-a"], 3, structure="middles").to(dtype)
    found = EndNodeSampler(data, ["a-b-a"]).sample(roots)
    assert model({}, found).shape == (len(roots), 3)
    model.loss({}, found, torch.tensor(roots).long()).backward()
    grads = [p.grad for p in model.parameters() if p.grad is not None]
    assert all(grad.isfinite().all() for grad in grads)


def test_state_dict_holds_the_weights_and_not_the_graph(data):
    model, other = make_model(data), make_model(data)
    found = EndNodeSampler(data, PATHS).sample(ROOTS)
    assert not any("walks" in name for name in model.state_dict())
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(data.x_dict, found), model(data.x_dict, found))
    other.reset_parameters()
    assert not any(map(torch.equal, model.parameters(), other.parameters()))


def test_bad_input_is_named(data):
    with pytest.raises(ValueError, match="must return to 'a'"):
        HAHE.from_data(data, ["a-b"], 3)
    with pytest.raises(ValueError, match="needs node features, structural"):
        make_model(data, structure=None, node_features=False)
    ends = EndNodeSampler(data, PATHS).sample(ROOTS)
    with pytest.raises(KeyError, match="no features for 'a'"):
        make_model(data)({}, ends)
    with pytest.raises(ValueError, match="only its end nodes"):
        GraphMSE.from_data(data, PATHS, 3)(data.x_dict, ends)
