"""The draw from distinct end nodes. Seeds are fixed, so no test is flaky."""

import pickle
from collections import Counter
from itertools import chain
from math import comb

import pytest
import torch
from scipy.stats import chisquare

from pyg_metapath import EndNodeSampler, MetaPathLoader, enumerate_metapaths
from tests.brute_force import all_ends
from tests.graphs import AA, AB, BA, make_graph, random_multigraph, star


def ends_of(found):
    return [row[row >= 0].tolist() for row in found.index[:, :, 1]]


@pytest.mark.parametrize(("size", "num_edges"), [(8, 20), (40, 100), (30, 3000)])
def test_draws_distinct_ends_up_to_the_bound(size, num_edges):
    data = random_multigraph(0, size, num_edges)
    paths = enumerate_metapaths(data, "a", max_hops=3)[::3]
    every = {path: [all_ends(data, path, i) for i in range(size)] for path in paths}
    for bound in (-1, 0, 1, 3):
        sample = EndNodeSampler(data, paths, bound).sample(range(size))
        for path, found in sample.items():
            assert torch.equal(found.packed[:, 0], found.batch)
            for drawn, ends in zip(ends_of(found), every[path], strict=True):
                assert sorted(drawn) == sorted(ends.intersection(drawn))
                assert len(drawn) == (len(ends) if bound < 0 else min(bound, len(ends)))


def lopsided(num_nodes, copies):
    """Root 0 has six ends, with very different numbers of walks and of other edges."""
    back = [(b, a) for a in range(6) for b in range(a // 2 + 1)] * 2 + [(2, 5)] * copies
    others = [(b, a) for b in range(3, 40) for a in (0, 3, 6)]
    # Nodes with many edges on both sides keep the index from merging the hops.
    edges = {
        AB: [(0, b) for b in (40, 0, 1, 2)] + [(6, 2)] * 200,
        BA: others + back,
        AA: [(a, a) for a in range(7)] + [(1, 1)] * 50 + [(5, 5)] * 2,
    }
    return make_graph({"a": num_nodes, "b": 41}, edges)


# The sizes select expansion, proposed nodes, proposed edges, and each running out.
@pytest.mark.parametrize("hops", [[AB, BA], [AB, BA, AA]])
@pytest.mark.parametrize(
    ("num_nodes", "copies"), [(7, 0), (7, 2000), (60, 100), (200, 100), (5000, 3000)]
)
def test_every_subset_is_equally_likely(hops, num_nodes, copies):
    sampler = EndNodeSampler(lopsided(num_nodes, copies), [hops], 3)
    counts = Counter(
        frozenset(sampler.sample([0], seed)[hops].packed[:, 1].tolist())
        for seed in range(3000)
    )
    assert set(chain(*counts)) == set(range(6))
    assert len(counts) == comb(6, 3)
    assert chisquare(list(counts.values())).pvalue > 1e-3


def test_roots_draw_independently():
    edges = {AB: [(a, 0) for a in range(4000)], BA: [(0, a) for a in range(3)] * 50}
    sampler = EndNodeSampler(make_graph({"a": 4000, "b": 1}, edges), ["a-b-a"], 1)
    pairs = sampler.sample(range(4000), 0)["a-b-a"].packed[:, 1].view(-1, 2)
    assert chisquare((pairs[:, 0] * 3 + pairs[:, 1]).bincount()).pvalue > 1e-3


def test_threads_roots_paths_and_copies_change_nothing():
    data, paths = random_multigraph(0, 3000, 60_000), ["a-b-a", "a-a-a-a", "a-b-c"]
    roots = torch.arange(3000)
    expected = EndNodeSampler(data, paths, 9, num_threads=1).sample(roots, 5)
    for threads in (2, 3, 8):
        sampler = pickle.loads(
            pickle.dumps(EndNodeSampler(data, paths, 9, num_threads=threads))
        )
        for path, found in sampler.sample(roots, 5).items():
            assert torch.equal(found.index, expected[path].index)
    for path in paths:
        alone = EndNodeSampler(data, [path], 9).sample([2900, 17, 2900], 5)[path]
        assert torch.equal(alone.index, expected[path].index[[2900, 17, 2900]])


def test_a_hub_is_not_expanded():
    sampler = EndNodeSampler(star(10**6), ["a-b"], 100, max_bytes=500_000)
    assert sampler.sample([0])["a-b"].count.tolist() == [100]


def test_too_large_a_request_names_its_path():
    sampler = EndNodeSampler(star(10**5), ["a-b-a", "a-b"], -1, max_bytes=10**7)
    with pytest.raises(MemoryError, match="'a -to-> b'"):
        sampler.sample([0] * 1000)


@pytest.mark.parametrize("roots", [[], [0, 1]])
def test_empty_input_and_fixed_shapes(roots):
    data = make_graph({"a": 2, "b": 0}, {AB: []})
    for found in (
        EndNodeSampler(data, ["a-b", "a-b-a"], pad_to=4).sample(roots).values()
    ):
        assert found.index.shape == (len(roots), 4, 2)
        assert not found.mask.any()


def test_bad_arguments():
    with pytest.raises(TypeError, match="'num_neighbors' must be an integer"):
        EndNodeSampler(star(3), ["a-b"], [2, 2])
    with pytest.raises(IndexError, match="ids of 'a' nodes"):
        EndNodeSampler(star(3), ["a-b"]).sample([1])


def test_loader_gathers_the_ends_only():
    data = random_multigraph(0, 30, 200, widths={"a": 2, "b": 2})
    loader = MetaPathLoader(
        data, ["a-b-a"], 4, [7, 3], 2, distinct_ends=True, sample_seed=1
    )
    (batch,) = loader
    expected = EndNodeSampler(data, ["a-b-a"], 4).sample([7, 3], 1)["a-b-a"].packed
    assert batch.node_types == ["a"]
    assert torch.equal(
        batch["a"].x[batch.instances["a-b-a"].packed], data["a"].x[expected]
    )
