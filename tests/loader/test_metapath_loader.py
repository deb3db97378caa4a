import numpy as np
import pytest
import torch
from torch_geometric.data import HeteroData

from pyg_metapath import MetaPathLoader, MetaPathSampler
from tests.graphs import random_multigraph

PATHS = ["a-b-a", "a-b-c", "a-a"]


@pytest.fixture
def data():
    data = random_multigraph(0, size=200, num_edges=1500, widths={"a": 3, "b": 5})
    data["a"].y = torch.arange(200) % 3
    return data


def global_rows(batch, path):
    types = path.split("-")
    columns = zip(types, batch.instances[path].packed.unbind(1), strict=True)
    return torch.stack([batch[t].n_id[local] for t, local in columns], dim=1).tolist()


@pytest.mark.parametrize("options", [{}, {"max_instances": 3, "num_threads": 4}])
def test_batch_is_the_samplers_output_renumbered(data, options):
    roots = torch.tensor([5, 0, 5, 199, *range(10, 150)])
    (batch,) = MetaPathLoader(
        data, PATHS, 8, ("a", roots), 500, sample_seed=-3, **options
    )
    expected = MetaPathSampler(data, PATHS, 8, **options).sample(roots, seed=-3)

    assert isinstance(batch, HeteroData)
    assert batch["a"].batch_size == len(roots)
    assert torch.equal(batch["a"].n_id[: len(roots)], roots)
    used = {"a": set(), "b": set(), "c": set()}
    for path in PATHS:
        assert global_rows(batch, path) == expected[path].tolist()
        found = batch.instances[path]
        assert torch.equal(found.packed[:, 0], found.batch)
        assert torch.equal(found.index[found.mask], found.packed)
        for node_type, nodes in zip(
            path.split("-"), expected[path].packed.t(), strict=True
        ):
            used[node_type] |= set(nodes.tolist())
    assert batch["a"].n_id[len(roots) :].tolist() == sorted(
        used["a"] - set(roots.tolist())
    )
    assert batch["b"].n_id.tolist() == sorted(used["b"])
    assert batch["c"].num_nodes == len(used["c"])
    for node_type, key in [("a", "x"), ("a", "y"), ("b", "x")]:
        n_id = batch[node_type].n_id
        assert torch.equal(batch[node_type][key], data[node_type][key][n_id])


def test_attributes_of_any_kind_are_gathered(data):
    dense = data["b"].x
    data["b"].x = dense.to_sparse_csr()
    data["a"].name = [f"node {i}" for i in range(200)]
    data["a"].code = np.array(data["a"].name)
    data["a"].age = np.arange(200)
    data["a"].num_classes = 3
    data.title = "toy"
    batch = next(iter(MetaPathLoader(data, PATHS, batch_size=4)))
    n_id = batch["a"].n_id.tolist()
    assert batch["a"].name == list(batch["a"].code) == [f"node {i}" for i in n_id]
    assert batch["a"].age.tolist() == n_id
    assert torch.equal(batch["b"].x.to_dense(), dense[batch["b"].n_id])
    assert (batch["a"].num_classes, batch.title) == (3, "toy")


MASK = torch.arange(200) % 50 == 7


@pytest.mark.parametrize(
    ("input_nodes", "roots", "input_id"),
    [
        (None, range(200), range(200)),
        ("a", range(200), range(200)),
        (("a", None), range(200), range(200)),
        (("a", MASK), [7, 57, 107, 157], [7, 57, 107, 157]),
        (MASK.numpy(), [7, 57, 107, 157], [7, 57, 107, 157]),
        (("a", [9, 4]), [9, 4], [0, 1]),
        (torch.tensor([9, 4]).int(), [9, 4], [0, 1]),
    ],
)
def test_input_nodes_in_any_form(data, input_nodes, roots, input_id):
    stores = [batch["a"] for batch in MetaPathLoader(data, PATHS, 2, input_nodes, 64)]
    assert torch.cat([s.n_id[: s.batch_size] for s in stores]).tolist() == list(roots)
    assert torch.cat([s.input_id for s in stores]).tolist() == list(input_id)


@pytest.mark.parametrize(
    ("input_nodes", "error", "message"),
    [
        ("b", ValueError, "start at 'a'"),
        (("a", MASK[:5]), ValueError, "mask of shape"),
        (("a", [200]), IndexError, "node 200"),
        (("a", torch.ones(2)), TypeError, "integer ids"),
    ],
)
def test_bad_input_nodes(data, input_nodes, error, message):
    with pytest.raises(error, match=message):
        MetaPathLoader(data, PATHS, input_nodes=input_nodes)


def test_no_input_nodes_give_no_batch(data):
    assert list(MetaPathLoader(data, PATHS, input_nodes=[], shuffle=True)) == []


def epochs(loader, count=2):
    torch.manual_seed(1)
    return [[global_rows(batch, "a-b-a") for batch in loader] for _ in range(count)]


def test_each_epoch_draws_afresh_unless_the_seed_is_fixed(data):
    first, second = epochs(MetaPathLoader(data, PATHS, 2, batch_size=64))
    assert first != second
    first, second = epochs(MetaPathLoader(data, PATHS, 2, batch_size=64, sample_seed=0))
    assert first == second


@pytest.mark.parametrize(
    "workers",
    [
        {"num_workers": 2},
        {"num_workers": 2, "persistent_workers": True},
    ],
)
def test_workers_change_nothing(data, workers):
    options = {"batch_size": 64, "shuffle": True, "num_threads": 4}
    expected = epochs(MetaPathLoader(data, PATHS, **options))
    assert epochs(MetaPathLoader(data, PATHS, **options, **workers)) == expected


def test_instances_follow_the_batch(data):
    batch = next(iter(MetaPathLoader(data, PATHS, batch_size=8)))
    copy = batch.clone().to("meta")
    found = copy.instances["a-b-c"]
    assert found.index.is_meta
    assert found.n_id[1] is copy["b"].n_id  # Moved once.
    assert batch.instances["a-b-c"].index.is_cpu
    assert batch.share_memory_().instances["a-b-c"].ptr.is_shared()


def test_graph_without_features_has_an_empty_x_dict():
    assert next(iter(MetaPathLoader(random_multigraph(0), PATHS))).x_dict == {}


def test_transform_sees_each_batch():
    loader = MetaPathLoader(
        random_multigraph(0),
        ["a-b"],
        batch_size=5,
        transform=lambda b: b["a"].batch_size,
    )
    assert list(loader) == [5, 3]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool])
@pytest.mark.parametrize("shape", [(9000,), (90, 100)])
def test_wide_features_are_gathered_whole(data, dtype, shape):
    data["b"].x = torch.randn(data["b"].num_nodes, *shape).relu().to(dtype)
    batches = [*MetaPathLoader(data, ["a-b"], batch_size=40)]  # None reuses another's.
    for batch in batches:
        assert len(batch["b"].n_id) >= 4
        assert torch.equal(batch["b"].x, data["b"].x[batch["b"].n_id])
