import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import fit, graph
from pyg_metapath.nn import HAHE
from tests.graphs import AB, BC, make_graph, with_twin_of_first_author


def test_the_parts_add_up_to_the_prediction(data, fit_any, device):
    edges = data["writes"].edge_index
    data["writes"].edge_index = edges[:, edges[0] != 5]
    result = fit_any(data, num_neighbors=2, device=device)
    for node in (0, 5):  # The second has no papers.
        why = result.explain(node)
        total = why.bias + why.own + sum(path.logits for path in why.paths)
        assert_close(total.softmax(dim=0), result.predict_proba([node])[0])
        assert why.trained_on == (node in result.split.train)
        assert why.label == result.predict([node])
        for path in why.paths:
            if isinstance(result.model, HAHE):
                assert float(path.weight.sum()) == pytest.approx(1)
                assert [node, node] in path.instances.tolist()
            else:
                assert_close(path.instance_logits.sum(dim=0), path.logits)
                assert float(path.weight.sum()) == pytest.approx(path.effect, abs=1e-4)
        attention = {path.metapath: path.attention for path in why.paths}
        expected = result.path_attention([node])[0].tolist()
        assert [attention[path] for path in result.model.metapaths] == expected
        assert str(why.paths[0].metapath) in repr(why) or len(why.paths) > 5


def test_ids_are_the_callers(data, quick_fit):
    order = torch.randperm(800)
    data["writes"].edge_index = data["writes"].edge_index[:, order]
    for path in quick_fit(data).explain(17).paths:
        assert (path.instances[:, 0] == 17).all()
        for i, hop in enumerate(path.metapath.edge_types):
            edges = torch.stack([*map(torch.from_numpy, graph.read_edges(data, hop))])
            assert_close(edges[:, path.edge_ids[:, i]].T, path.instances[:, i : i + 2])


def test_a_planted_instance_comes_first():
    """A root is of class 1 if one of its five instances ends at a flagged node."""
    size = 1500
    data = make_graph(
        {"a": size // 5, "b": size, "c": size},
        {
            AB: [(b // 5, b) for b in range(size)],
            BC: [(b, size - 1 - b) for b in range(size)],
        },
    )
    data["a"].y = torch.arange(size // 5) % 2
    data["c"].x = 0.1 * torch.randn(size, 3)
    data["c"].x[size - 1 - torch.arange(7, size, 10), 0] += 3
    result = fit(data, "a", progress=False)
    best = result.explain(41).paths[0]
    assert best.instances[0].tolist() == [41, 207, size - 208]
    assert best.edge_ids[0].tolist() == [207, 207]
    assert best.weight[0] > 0 > best.weight[1]
    assert result.explain(41, label=0).paths[-1].effect == pytest.approx(-best.effect)


def test_multi_label(data, solve):
    data["author"].y = (data["author"].x[:, :3] > 0).long()
    result = solve(data, max_hops=1)
    why = result.explain(4, label=2)
    assert why.probability == pytest.approx(float(result.predict_proba([4])[0, 2]))
    assert why.own_effect == why.own[2]


def test_a_changed_graph_is_explained_only_when_passed(data, solve):
    result = solve(data, max_hops=2)
    grown = with_twin_of_first_author(data)
    assert result.explain(200, data=grown).label == result.predict([0])
    data["writes"].edge_index[1] = data["writes"].edge_index[1].roll(1)
    with pytest.raises(ValueError, match="edges have changed"):
        result.explain(0)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((200,), IndexError),
        ((-1,), IndexError),
        ((0.5,), TypeError),
        ((0, 4), ValueError),
    ],
)
def test_bad_arguments(data, solve, arguments, error):
    with pytest.raises(error):
        solve(data, max_hops=1).explain(*arguments)
