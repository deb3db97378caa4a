import pytest
import torch
import torch.nn.functional as F
from scipy.stats import chisquare
from torch.testing import assert_close
from torch_geometric.nn import HANConv
from torch_geometric.transforms import AddMetaPaths, ToSparseTensor
from torch_geometric.utils import coalesce

from pyg_metapath import LinkMetaPathLoader, MetaPathLoader
from pyg_metapath.datasets import planted_graph
from pyg_metapath.transforms import (
    AddSampledMetaPaths,
    InstancesToEdges,
    add_sampled_metapaths,
)
from tests.graphs import AA, AB, BA, BC, make_graph, random_multigraph, star

PATHS = [[AB, BC], [AA, AA], [BA, AA, AB]]
pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(add_sampled_metapaths, "_ROWS_PER_PASS", 16)
    return random_multigraph(0, size=30, num_edges=90)


def add_metapaths(data, paths, **options):
    """PyG's transform. MKL's sparse product goes wrong on parallel edges."""
    data = data.clone()
    for store in data.edge_stores:
        store.edge_index, store.edge_weight = coalesce(
            store.edge_index, store.get("edge_weight")
        )
    return AddMetaPaths(paths, **options)(data)


def pairs(edge_index):
    return set(map(tuple, edge_index.T.tolist()))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighted": True},
        {"drop_orig_edge_types": True, "keep_same_node_type": True},
        {"drop_orig_edge_types": True, "drop_unconnected_node_types": True},
    ],
)
def test_without_a_bound_it_equals_add_metapaths(data, options):
    data["lonely"].num_nodes = 1
    for edge_type in (AB, BA, AA, BC):
        data[edge_type].edge_weight = torch.rand(90)
    ours = AddSampledMetaPaths(PATHS, max_sample=None, **options)(data)
    theirs = add_metapaths(data, PATHS, **options)
    assert "metapath_dict" not in data
    assert ours.metadata() == theirs.metadata()
    assert ours.metapath_dict == theirs.metapath_dict
    for edge_type in ours.metapath_dict:
        expected = coalesce(
            theirs[edge_type].edge_index, theirs[edge_type].get("edge_weight")
        )
        assert_close(
            (ours[edge_type].edge_index, ours[edge_type].get("edge_weight")), expected
        )


@pytest.mark.parametrize("options", [{}, {"walks_per_node": 3}, {"weighted": True}])
def test_the_bound_is_hard(data, options):
    full = add_metapaths(data, PATHS)
    ours = AddSampledMetaPaths(PATHS, max_sample=3, **options)(data)
    for edge_type in ours.metapath_dict:
        drawn, every = ours[edge_type].edge_index, coalesce(full[edge_type].edge_index)
        assert pairs(drawn) < pairs(every)
        assert len(pairs(drawn)) == drawn.size(1)
        degree, most = (index[0].bincount(minlength=33) for index in (drawn, every))
        assert degree.max() == 3
        assert options or torch.equal(degree, most.clamp(max=3))


def test_walks_end_where_a_random_walk_would():
    data = make_graph(
        {"a": 1, "b": 3, "c": 3},
        {AB: [[0, 0], [0, 1], [0, 2]], BC: [[0, 0], [1, 0], [1, 1], [1, 2]]},
    )
    out = AddSampledMetaPaths([[AB, BC]], weighted=True, walks_per_node=[9000])(data)
    counts = out["a", "metapath_0", "c"].edge_weight.tolist()
    assert (
        chisquare([*counts, 9000 - sum(counts)], [4000, 1000, 1000, 3000]).pvalue > 1e-3
    )


def test_weights_survive_to_sparse_tensor_and_do_not_outlive_their_edges(data):
    data[AA].edge_weight, added = torch.rand(90), ("a", "metapath_0", "a")
    weigh = AddSampledMetaPaths([[AA, AA]], max_sample=None, weighted=True)
    out = weigh(data)
    assert_close(
        weigh(ToSparseTensor()(data))[added].edge_weight, out[added].edge_weight
    )
    assert "edge_weight" not in AddSampledMetaPaths([[AA, AA]])(out)[added]
    assert "edge_weight" in out[added]


def test_exact_weights_do_not_list_the_instances():
    out = AddSampledMetaPaths(["a-b-a-b-a-b-a"], max_sample=None, weighted=True)(
        star(2000)
    )
    assert out["a", "metapath_0", "a"].edge_weight.tolist() == [8e9]


def test_a_hub_does_not_blow_up_and_an_empty_relation_is_ordinary():
    data = star(200_000)
    out = AddSampledMetaPaths(["b-a-b"], max_sample=2)(data)
    assert out["b", "metapath_0", "b"].edge_index.shape == (2, 400_000)
    data[AB].edge_index = data[AB].edge_index[:, :0]
    out = AddSampledMetaPaths(["b-a-b"], weighted=True)(data)
    assert out["b", "metapath_0", "b"].edge_index.shape == (2, 0)


@pytest.mark.parametrize("options", [{"revisit": True}, {"distinct_ends": True}])
def test_batch_edges_are_those_of_add_metapaths_flipped(data, options):
    full = add_metapaths(data, PATHS[:2])
    (batch,) = MetaPathLoader(
        data, PATHS[:2], -1, None, 30, True, transform=InstancesToEdges(), **options
    )
    assert batch.edge_types == [("c", "metapath_0", "a"), ("a", "metapath_1", "a")]
    for (last, name, root), (source, target) in batch.edge_index_dict.items():
        flipped = torch.stack([batch[root].n_id[target], batch[last].n_id[source]])
        assert pairs(flipped) == pairs(full[root, name, last].edge_index)
        assert len(pairs(flipped)) == len(source)


def test_link_batches_get_edges_to_both_ends(data):
    batch = next(
        iter(
            LinkMetaPathLoader(
                data, ["a-a"], -1, AA, None, 90, transform=InstancesToEdges(False)
            )
        )
    )
    sides = batch.src_instances["a-a"], batch.dst_instances["a-a"]
    heard = batch["a", "metapath_0", "a"].edge_index[1].bincount(minlength=180)
    assert torch.equal(heard, torch.cat([side.count for side in sides]))


def test_han_learns_from_batches():
    data, path = planted_graph(300)
    (batch,) = MetaPathLoader(
        data, [path], batch_size=300, transform=InstancesToEdges()
    )
    model = torch.nn.ModuleList(
        [HANConv(-1, 32, batch.metadata()), torch.nn.Linear(32, 4)]
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        logits = model[1](model[0](batch.x_dict, batch.edge_index_dict)["author"])
        optimizer.zero_grad()
        F.cross_entropy(logits, batch["author"].y).backward()
        optimizer.step()
    assert (logits.argmax(1) == batch["author"].y).float().mean() > 0.85
