"""Every way to store a relation gives the same sample."""

import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import coalesce, sort_edge_index

from pyg_metapath import MetaPathSampler
from pyg_metapath.index.csr import build_csr
from tests.graphs import AB, make_graph, random_multigraph

PATHS = ["a-b", [AB, ("b", "rev_to", "a"), AB]]
SHAPE = 40, 43


def sample(**store):
    data = make_graph(dict(zip("ab", SHAPE, strict=True)), {})
    data[AB].update(store)
    return MetaPathSampler(data, PATHS, 3, edge_ids=True).sample(range(40), seed=0)


def assert_same_nodes(first, second):
    for path in PATHS:
        assert torch.equal(first[path].index, second[path].index)


def assert_edge_ids_index(found, source, target):
    nodes, edges = found[PATHS[1]].packed, found[PATHS[1]].packed_edge_id
    assert torch.equal(source[edges], nodes[:, [0, 2, 2]])
    assert torch.equal(target[edges], nodes[:, [1, 1, 3]])


@pytest.fixture
def edge_index():
    return random_multigraph(0, size=40, num_edges=500)[AB].edge_index


@pytest.mark.parametrize(
    "convert",
    [
        lambda e: e.int(),
        lambda e: e.short(),
        lambda e: e.numpy(),
        lambda e: e.t().contiguous().t(),
        lambda e: e.repeat_interleave(2, dim=1)[:, ::2],
        lambda e: e[:, torch.randperm(e.size(1))],
        lambda e: e[:, e[0].argsort()],
        lambda e: sort_edge_index(e),
        lambda e: sort_edge_index(e, sort_by_row=False),
        lambda e: EdgeIndex(e, sparse_size=SHAPE).sort_by("row")[0],
        lambda e: EdgeIndex(e, sort_order="row"),  # A false declaration.
    ],
)
def test_edge_index_in_any_form(edge_index, convert):
    stored = convert(edge_index)
    before = torch.tensor(np.array(stored.tolist()))
    found = sample(edge_index=stored)
    assert_same_nodes(found, sample(edge_index=edge_index))
    assert_edge_ids_index(found, *before)
    assert stored.tolist() == before.tolist()


def test_graph_and_roots_on_any_device(edge_index, device):
    data = make_graph({"a": 40, "b": 43}, {AB: edge_index.t().tolist()}).to(device)
    found = MetaPathSampler(data, PATHS, 3).sample(torch.arange(40, device=device), 0)
    assert_same_nodes(found, sample(edge_index=edge_index))


@pytest.mark.parametrize("key", ["adj", "adj_t"])
@pytest.mark.parametrize(
    "layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
)
def test_torch_sparse_tensors(edge_index, key, layout):
    edge_index = coalesce(edge_index)
    numbers = torch.arange(edge_index.size(1))
    matrix = torch.sparse_coo_tensor(edge_index, numbers, SHAPE, check_invariants=True)
    matrix = (
        (matrix if key == "adj" else matrix.t()).coalesce().to_sparse(layout=layout)
    )
    found = sample(**{key: matrix})
    assert_same_nodes(found, sample(edge_index=edge_index))
    assert_edge_ids_index(found, *edge_index[:, matrix.values()])


def test_uncoalesced_entries_are_parallel_edges(edge_index):
    adj = torch.sparse_coo_tensor(
        edge_index, torch.ones(500), SHAPE, check_invariants=True
    )
    assert_same_nodes(sample(adj=adj), sample(edge_index=edge_index))


def test_output_of_to_sparse_tensor(edge_index):
    edge_index = coalesce(edge_index)
    data = make_graph({"a": 40, "b": 43}, {AB: edge_index.t().tolist()})
    data[AB].edge_attr = edge_index.t().clone()
    store = ToSparseTensor()(data)[AB]
    found = sample(adj_t=store.adj_t)
    assert_same_nodes(found, sample(edge_index=edge_index))
    assert_edge_ids_index(found, *store.edge_attr.t())


@pytest.mark.parametrize("key", ["adj", "adj_t"])
@pytest.mark.parametrize("compressed", [False, True])
def test_sparse_tensor_of_torch_sparse(edge_index, key, compressed):
    torch_sparse = pytest.importorskip("torch_sparse", reason="needs torch-sparse")
    matrix = torch_sparse.SparseTensor.from_edge_index(
        edge_index, torch.arange(500), SHAPE
    )
    matrix = matrix if key == "adj" else matrix.t()
    if compressed:
        rowptr, col, value = matrix.csr()
        matrix = torch_sparse.SparseTensor(
            None, rowptr, col, value, matrix.sparse_sizes(), is_sorted=True
        )
    found = sample(**{key: matrix})
    assert_same_nodes(found, sample(edge_index=edge_index))
    assert_edge_ids_index(found, *edge_index[:, matrix.storage.value()])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("size", [5, 512, 1600, 70_001])
def test_index_is_ordered_by_row_neighbour_and_edge_id(size, grouped, threads):
    data = random_multigraph(0, size, num_edges=200_000)
    if grouped:
        data[AB].edge_index = data[AB].edge_index[:, data[AB].edge_index[0].argsort()]
    row, col = data[AB].edge_index.numpy()
    order, degree = np.lexsort((col, row)), np.bincount(row, minlength=size)
    csr = build_csr(data, AB, edge_ids=True, num_threads=threads)
    assert np.array_equal(csr.edge_id, order)
    assert np.array_equal(csr.col, col[order])
    assert np.array_equal(csr.rowptr, [0, *degree.cumsum()])
    assert csr.max_degree == degree.max()
    assert np.array_equal(build_csr(data, AB, False, threads).col, csr.col)


def test_unused_relations_are_not_read():
    data = make_graph({"a": 1, "b": 1}, {AB: [(0, 0)], ("b", "broken", "b"): [(5, -1)]})
    assert MetaPathSampler(data, "a-b").sample([0])["a-b"].tolist() == [[0, 0]]
