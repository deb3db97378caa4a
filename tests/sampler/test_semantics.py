"""Which instances are drawn."""

from collections import defaultdict

import pytest
import torch
from torch_geometric.utils import to_dense_adj

from pyg_metapath import MetaPath, MetaPathSampler, enumerate_metapaths
from tests.brute_force import all_instances, eligible, rows_of
from tests.graphs import AA, AB, BA, BC, make_graph, random_multigraph, star


@pytest.mark.parametrize("revisit", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_unbounded_sample_equals_brute_force(seed, revisit):
    data = random_multigraph(seed, num_edges=20)
    paths = enumerate_metapaths(data, "a", max_hops=3)
    found = MetaPathSampler(data, paths, -1, revisit, edge_ids=True).sample(range(8))
    assert list(found) == paths
    for path in paths:
        for root in range(8):
            assert rows_of(found[path], root) == all_instances(
                data, path, root, revisit
            )


@pytest.mark.parametrize("hops", [4, 5, 6, 7, 8, 9, 20])
def test_long_paths_walk_round_a_cycle(hops):
    data = make_graph({"a": 30}, {AA: [(i, (i + 1) % 30) for i in range(30)]})
    path = MetaPath([AA] * hops)
    found = MetaPathSampler(data, [path]).sample(range(30))[path]
    assert found.tolist() == [
        [(i + j) % 30 for j in range(hops + 1)] for i in range(30)
    ]


@pytest.mark.parametrize("revisit", [False, True])
@pytest.mark.parametrize("bounds", [[1, 1, 1], [2, 3, 2], [5, 0, 2], [2, 17, -1]])
@pytest.mark.parametrize("hops", [[AA, AA, AA], [AB, BA, AB]])
def test_each_partial_instance_grows_by_the_bound_or_all_it_can(hops, bounds, revisit):
    data = random_multigraph(1, num_edges=100)
    paths = [MetaPath(hops[:depth]) for depth in (1, 2, 3)]
    sampler = MetaPathSampler(data, paths, bounds, revisit, edge_ids=True)
    found = sampler.sample(range(8))
    for root in range(8):
        parents = [((root,), ())]
        for path, bound in zip(paths, bounds, strict=True):
            rows, children = rows_of(found[path], root), defaultdict(list)
            for nodes, edges in rows:
                children[nodes[:-1], edges[:-1]].append((edges[-1], nodes[-1]))
            assert set(children) <= set(parents)
            for parent in parents:
                options, chosen = (
                    eligible(data, path, parent[0], revisit),
                    children[parent],
                )
                assert len(chosen) == len(set(chosen) & set(options))
                assert len(chosen) == len(options if bound < 0 else options[:bound])
            parents = rows


def test_counts_with_revisits_are_the_product_of_adjacencies():
    data = random_multigraph(2)
    adj = to_dense_adj(data[AA].edge_index, max_num_nodes=8)[0]
    path = MetaPath([AA] * 3)
    found = MetaPathSampler(data, [path], -1, revisit=True).sample(range(8))[path]
    counts = to_dense_adj(found.packed[:, [0, 3]].t(), max_num_nodes=8)[0]
    assert torch.equal(counts, adj @ adj @ adj)


def test_paths_follow_outgoing_edges_unless_reversed():
    data = make_graph({"a": 3}, {AA: [(0, 1), (1, 2)]})
    backwards = [("a", "rev_follows", "a")]
    found = MetaPathSampler(data, ["a-a", backwards]).sample([1])
    assert found["a-a"].tolist() == [[1, 2]]
    assert found[backwards].tolist() == [[1, 0]]


def test_bounds_by_edge_type():
    data = random_multigraph(0, num_edges=400)
    bounds = {AB: [2, 9], AA: [3, 1], BC: [7, 4]}
    found = MetaPathSampler(data, ["a-b-c", "a-a-a"], bounds).sample([1])
    assert [int(instances.count) for instances in found.values()] == [2 * 4, 3 * 1]


@pytest.mark.parametrize("bound", [16, 17, 127, 128, 129, 5000])
def test_large_bounds_draw_distinct_edges(bound):
    found = MetaPathSampler(star(6000), ["a-b"], bound).sample([0])["a-b"]
    assert found.packed[:, 1].unique().numel() == found.num_instances == bound


def test_hub_costs_no_memory():
    paths = ["b-a-b-a-b", "b-a-b"]
    sampler = MetaPathSampler(star(10**6), paths, 5, revisit=True, max_bytes=2**20)
    assert sampler.sample(range(64))[paths[0]].count.tolist() == [25] * 64


def test_cap_keeps_a_subset_and_spares_longer_paths():
    data, paths = random_multigraph(3, num_edges=60), ["a-b", "a-b-a"]
    full = MetaPathSampler(data, paths, 4, edge_ids=True).sample(range(8), seed=1)
    sampler = MetaPathSampler(data, paths, 4, edge_ids=True, max_instances=3)
    for path, capped in sampler.sample(range(8), seed=1).items():
        assert torch.equal(capped.count, full[path].count.clamp(max=3))
        for root in range(8):
            rows = rows_of(capped, root)
            assert len(set(rows) & set(rows_of(full[path], root))) == len(rows)


@pytest.mark.parametrize("roots", [[], [0], [1, 2, 3]])
@pytest.mark.parametrize("padded", [True, False])
def test_pad_to_fixes_the_shape_and_caps(roots, padded):
    data = random_multigraph(0, num_edges=60)
    fixed = MetaPathSampler(data, ["a-b-a"], pad_to=5).sample(roots, 0, padded=padded)
    capped = MetaPathSampler(data, ["a-b-a"], max_instances=5).sample(roots, 0)
    assert fixed["a-b-a"].index.shape == (len(roots), 5, 3)
    assert fixed["a-b-a"].tolist() == capped["a-b-a"].tolist()


@pytest.mark.parametrize("relabel", [False, True])
@pytest.mark.parametrize("roots", [[], [0, 1]])
def test_empty_relations_types_and_batches_have_the_right_shapes(roots, relabel):
    data = make_graph({"a": 2, "b": 2, "c": 0}, {AB: [(0, 1)], BC: [], AA: []})
    sampler = MetaPathSampler(data, ["a-b-c", "a-a-b"], edge_ids=True)
    for found in sampler.sample(roots, relabel=relabel).values():
        assert found.index.shape == (len(roots), 0, 3)
        assert found.edge_id.shape == (len(roots), 0, 2)
        assert found.mask.shape == (len(roots), 0)
        assert found.packed.shape == (0, 3)
        assert found.count.tolist() == [0] * len(roots)
