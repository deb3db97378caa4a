from itertools import pairwise

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.sampler import NegativeSampling

from pyg_metapath import LinkMetaPathLoader, MetaPathSampler
from pyg_metapath.nn import HAHE, GraphMSE
from tests.graphs import AA, AB, random_multigraph

PATHS = {
    AB: ["a-b-a-b", "a-a-b", "b-a-b", [("b", "rev_to", "a")]],
    AA: ["a-a-a", "a-b-a"],
}


@pytest.fixture
def data():
    return random_multigraph(0, size=10, num_edges=50, widths={"a": 3, "b": 5})


def links_of(batch):
    sides = batch.src_instances, batch.dst_instances
    return torch.stack([side.n_id[side.root_type][side.roots] for side in sides])


def steps(found, i):
    """Returns the (type, node, type, node) of each step from root `i`, both ways."""
    rows = found.packed[found.batch == i]
    nodes = [
        (t, found.graph_ids(rows[:, c], c).tolist())
        for c, t in enumerate(found.node_types)
    ]
    return {
        step
        for (s, first), (t, second) in pairwise(nodes)
        for u, v in zip(first, second, strict=True)
        for step in [(s, u, t, v), (t, v, s, u)]
    }


def count_crossings(batch, edge_type, whole_batch=False):
    pairs = [(edge_type[0], u, edge_type[2], v) for u, v in links_of(batch).T.tolist()]
    return sum(
        len(steps(found, i).intersection(pairs if whole_batch else [pair]))
        for side in (batch.src_instances, batch.dst_instances)
        for found in side.values()
        for i, pair in enumerate(pairs)
    )


@pytest.mark.parametrize("edge_type", [AB, AA])
def test_no_instance_crosses_its_link_unless_allowed(data, edge_type):
    pair, whole, none = (
        next(
            iter(
                LinkMetaPathLoader(data, PATHS[edge_type], -1, edge_type, None, 12, **o)
            )
        )
        for o in ({"neg_sampling": "binary"}, {"exclude": "batch"}, {"exclude": None})
    )
    assert count_crossings(pair, edge_type) == 0
    assert count_crossings(pair, edge_type, whole_batch=True) > 0
    assert count_crossings(whole, edge_type, whole_batch=True) == 0
    assert count_crossings(none, edge_type) > 0


@pytest.mark.parametrize("edge_type", [AB, AA])
@pytest.mark.parametrize("options", [{}, {"pad_to": 7}])
def test_a_model_gives_what_it_gives_on_the_whole_graph(data, edge_type, options):
    loader = LinkMetaPathLoader(
        data, PATHS[edge_type], 3, edge_type, None, 50, sample_seed=4, **options
    )
    (batch,), links = loader, data[edge_type].edge_index
    assert torch.equal(links_of(batch), links)
    ends = zip(edge_type[::2], batch[edge_type].edge_label_index, strict=True)
    assert torch.equal(torch.stack([batch[t].n_id[local] for t, local in ends]), links)
    sides = (
        (loader.src_metapaths, batch.src_instances),
        (loader.dst_metapaths, batch.dst_instances),
    )
    for (paths, found), roots in zip(sides, links, strict=True):
        model = GraphMSE.from_data(data, paths, 4).eval()
        whole = MetaPathSampler(data, paths, 3, **options).sample(
            roots, 4, exclude=(edge_type, links)
        )
        assert_close(model(batch.x_dict, found), model(data.x_dict, whole))


@pytest.mark.parametrize(
    ("given", "amount", "labels"),
    [
        (None, 1, [1, 1, 1, 0, 0, 0]),
        ([0, 2, 1], 0.5, [1, 3, 2, 0, 0]),
        ([4, 2, 1], 1 / 3, [4, 2, 1, 0]),
    ],
)
def test_binary_negatives_are_labelled_as_in_pyg(data, given, amount, labels):
    links = torch.tensor([[1, 2, 3], [4, 5, 6]])
    (batch,) = LinkMetaPathLoader(
        data, PATHS[AB], 2, (AB, links), given, 3, neg_sampling_ratio=amount
    )
    assert batch[AB].edge_label.tolist() == labels
    assert batch[AB].input_id.tolist() == [0, 1, 2]
    assert links_of(batch).shape == (2, len(labels))


@pytest.mark.parametrize("amount", [1, 3])
def test_triplets_hide_each_link_that_is_scored(data, amount):
    options = {"batch_size": 50, "neg_sampling": ("triplet", amount)}
    (batch,) = LinkMetaPathLoader(data, PATHS[AB], -1, AB, **options)
    a, b = batch["a"], batch["b"]
    assert b.dst_neg_index.shape == ((50,) if amount == 1 else (50, amount))
    positives = torch.stack([a.n_id[a.src_index], b.n_id[b.dst_pos_index]])
    assert torch.equal(positives, data[AB].edge_index)
    for i, u in enumerate(positives[0].tolist()):
        rows = [i, *b.dst_neg_index[i].view(-1).tolist()]
        seen = [steps(found, i) for found in batch.src_instances.values()]
        seen += [steps(f, row) for f in batch.dst_instances.values() for row in rows]
        assert (
            set()
            .union(*seen)
            .isdisjoint(("a", u, "b", v) for v in b.n_id[rows].tolist())
        )


def test_links_and_negatives_keep_to_their_time(data):
    data[AB].time, data["b"].time = (
        torch.randint(3, 13, (50,)),
        torch.arange(13).flip(0),
    )
    negatives = NegativeSampling("binary", 20, dst_weight=torch.arange(13) % 2)
    (batch,) = LinkMetaPathLoader(
        data,
        ["a-b", "b-c"],
        -1,
        AB,
        None,
        50,
        neg_sampling=negatives,
        time_attr="time",
        edge_ids=True,
    )
    time, drawn = batch[AB].edge_label_time, links_of(batch)[1, 50:]
    assert torch.equal(time, data[AB].time.repeat(21))
    assert (data["b"].time[drawn] <= time[50:]).all()
    assert set(drawn.tolist()) == {1, 3, 5, 7, 9, 11}
    found = batch.src_instances["a-b"]
    assert found.num_instances > 0
    assert (data[AB].time[found.packed_edge_id[:, 0]] <= time[found.batch]).all()


def test_structural_features_may_not_bypass_the_exclusion(data):
    batch = next(iter(LinkMetaPathLoader(data, ["a-a"], 2, AA, None, 4)))
    inputs = batch.x_dict, batch.src_instances
    assert HAHE.from_data(data, ["a-a"], 2, structure=None)(*inputs).shape == (4, 2)
    with pytest.raises(ValueError, match="structure=None"):
        HAHE.from_data(data, ["a-a"], 2)(*inputs)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"edge_label_index": torch.ones(2, 3).long()}, TypeError, "an edge type"),
        ({"edge_label_index": (AB, [[0], [13]])}, IndexError, "node 13"),
        ({"edge_label_index": AA}, ValueError, "none elsewhere"),
        (
            {"edge_label_index": (("a", "too", "b"), [[0], [1]])},
            ValueError,
            "Unknown relation",
        ),
        ({"edge_label": [1]}, ValueError, "each of the 50 links"),
        (
            {"edge_label": [1] * 50, "neg_sampling": "triplet"},
            ValueError,
            "no 'edge_label'",
        ),
        ({"edge_label_time": [1] * 50}, ValueError, "'time_attr'"),
        ({"exclude": True}, ValueError, "'exclude'"),
        (
            {"neg_sampling": NegativeSampling("binary", 1, torch.zeros(10))},
            ValueError,
            "all zero",
        ),
    ],
)
def test_bad_links(data, options, error, message):
    with pytest.raises(error, match=message):
        LinkMetaPathLoader(data, PATHS[AB], **{"edge_label_index": AB} | options)
