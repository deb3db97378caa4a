"""Bad input raises an error that names the cause."""

import pytest
import torch

from benchmarks.memory import peak, reset_peak
from pyg_metapath import MetaPathSampler, enumerate_metapaths
from tests.graphs import AB, make_graph, random_multigraph, star
from tests.subprocesses import run_python


@pytest.mark.parametrize(
    ("roots", "error", "message"),
    [
        ([0, 8], IndexError, r"'a' nodes: root 8 at position 1 .* \[0, 8\)"),
        ([-1], IndexError, "root -1"),
        ([2**32], IndexError, "root 4294967296"),
        (torch.tensor([1.0]), TypeError, "integer ids"),
        ([1.5], TypeError, "integer ids"),
        (torch.ones(8, dtype=torch.bool), TypeError, "nonzero"),
        ([[1]], ValueError, r"vector .* \[1, 1\]"),
    ],
)
def test_bad_roots(roots, error, message):
    with pytest.raises(error, match=message):
        MetaPathSampler(random_multigraph(0), ["a-b"]).sample(roots)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"metapaths": []}, ValueError, "empty"),
        ({"metapaths": ["a-b", "b-c"]}, ValueError, "one node type"),
        ({"metapaths": [AB]}, TypeError, "list of such lists"),
        ({"num_neighbors": [3]}, ValueError, "too short"),
        ({"num_neighbors": -2}, ValueError, "at least -1"),
        ({"num_neighbors": 2.5}, TypeError, "integer"),
        ({"num_neighbors": {AB: [1, 1]}}, ValueError, "no entry for .*'in'"),
        ({"num_threads": 0}, ValueError, "num_threads"),
        ({"max_instances": 0}, ValueError, "max_instances"),
        ({"pad_to": 2**40}, ValueError, "pad_to"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        MetaPathSampler(random_multigraph(0), **{"metapaths": ["a-b-c"], **options})


def csr(rowptr, col, shape=(2, 3)):
    values = torch.ones(len(col))
    return torch.sparse_csr_tensor(rowptr, col, values, shape, check_invariants=False)


@pytest.mark.parametrize(
    ("key", "make", "error", "message"),
    [
        ("edge_index", lambda: torch.tensor([[0], [3]]), IndexError, "node 3 .* 3 'b'"),
        ("edge_index", lambda: torch.tensor([[-1], [0]]), IndexError, "node -1"),
        ("edge_index", lambda: torch.zeros(2, 1), TypeError, "integer ids"),
        ("edge_index", lambda: torch.zeros(3, 2).long(), ValueError, r"\[2, num_edges"),
        ("adj", lambda: csr([0, 2, 1], [0]), ValueError, "malformed"),
        ("adj", lambda: csr([0, 1, 99], [0, 1]), ValueError, "malformed"),
        ("adj", lambda: csr([1, 1, 2], [0, 1]), ValueError, "malformed"),
        ("adj", lambda: csr([0, 1], [0]), ValueError, "malformed"),
        ("adj", lambda: csr([0, 1, 1], [7]), IndexError, "node 7"),
        ("adj_t", lambda: csr([0, 1, 1], [0]), ValueError, "transpose"),
        ("adj", lambda: torch.ones(2, 3), TypeError, "sparse"),
        ("edge_attr", lambda: torch.ones(2), ValueError, "no 'edge_index'"),
    ],
)
def test_bad_relation(key, make, error, message):
    data = make_graph({"a": 2, "b": 3}, {})
    data[AB][key] = make()
    with pytest.raises(error, match=message):
        MetaPathSampler(data, ["a-b"])


def test_unknown_node_count():
    data = make_graph({"a": 1}, {AB: [(0, 0)]})
    with pytest.raises(ValueError, match=r"set data\['b'\].num_nodes"):
        MetaPathSampler(data, ["a-b"])
    assert data.node_types == ["a"]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("options", [{"num_neighbors": -1}, {"pad_to": 2**31 - 1}])
def test_request_over_the_budget_names_path_and_bytes(options, threads):
    sampler = MetaPathSampler(
        star(10**5), ["b-a-b-a-b"], revisit=True, num_threads=threads, **options
    )
    with pytest.raises(MemoryError, match=r"at least [\d,]+ bytes .*'b -rev_to-> a"):
        sampler.sample(range(1000))
    assert sampler.sample([])["b-a-b-a-b"].num_roots == 0


def test_budget_counts_real_rows_not_the_worst_case():
    data = star(10**4)
    data["a"].num_nodes = 10**3
    sampler = MetaPathSampler(data, ["a-b"], -1, max_bytes=2**20)
    assert sampler.sample(range(1, 1000))["a-b"].num_slots == 0
    with pytest.raises(MemoryError):
        sampler.sample(range(1000))
    packed = sampler.sample(range(1000), padded=False)["a-b"]
    assert packed.num_instances == 10**4
    with pytest.raises(MemoryError, match="use 'packed'"):
        _ = packed.index


def test_cap_bounds_the_memory_of_many_wide_roots():
    sampler = MetaPathSampler(
        star(10**5), ["b-a-b"], -1, num_threads=1, max_instances=4, max_bytes=2**23
    )
    assert sampler.sample(range(200))["b-a-b"].index.shape == (200, 4, 3)


@pytest.mark.process
def test_refused_request_stays_within_the_budget(tmp_path):
    grown = run_python(
        """
        import resource, torch
        from torch_geometric.data import HeteroData
        from pyg_metapath import MetaPathSampler

        data = HeteroData(a={"num_nodes": 2000})
        data["a", "to", "a"].edge_index = torch.randint(2000, (2, 100_000))
        sampler = MetaPathSampler(data, ["a-a-a-a"], -1, max_bytes=2**27)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        try:
            sampler.sample(range(2000), padded=False)
        except MemoryError:
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        """,
        tmp_path,
    )
    assert int(grown) * 1024 <= 2**27


@pytest.mark.process
def test_many_small_results_take_little_more_than_their_size():
    data = random_multigraph(0)
    paths = enumerate_metapaths(data, "a", 6)[-1000:]
    sampler = MetaPathSampler(data, paths, 1, pad_to=10)  # Each has 280 KiB.
    before = reset_peak()
    held = [found.index for found in sampler.sample([0] * 512).values()]
    assert peak() - before < 1.4 * sum(index.nbytes for index in held)
