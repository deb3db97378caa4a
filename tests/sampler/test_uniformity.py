"""Chi-square tests. Seeds are fixed, so none of them is flaky."""

from collections import Counter
from math import comb

import pytest
from scipy.stats import chisquare

from pyg_metapath import MetaPathSampler
from tests.graphs import AA, AB, BA, make_graph, star

TRIALS = 6000


def assert_uniform(outcomes, num_outcomes):
    counts = list(Counter(outcomes).values())
    assert len(counts) == num_outcomes
    assert chisquare(counts).pvalue > 1e-3


def last_edges(sampler, root=0, trials=TRIALS):
    for seed in range(trials):
        (found,) = sampler.sample([root], seed, padded=False).values()
        yield frozenset(found.packed_edge_id[:, -1].tolist())


@pytest.mark.parametrize(("degree", "bound"), [(4, 2), (7, 3), (5, 1), (140, 139)])
def test_every_subset_is_equally_likely(degree, bound):
    sampler = MetaPathSampler(star(degree), ["a-b"], bound, edge_ids=True)
    assert_uniform(last_edges(sampler), comb(degree, bound))


@pytest.mark.parametrize("num_banned", [0, 1, 2, 30])
@pytest.mark.parametrize(("num_eligible", "bound"), [(3, 2), (6, 3)])
def test_revisits_leave_the_eligible_subsets_uniform(num_eligible, bound, num_banned):
    back = [(0, 2)] * num_banned + [(0, a) for a in [0, 1, 3, 3, 4, 5][:num_eligible]]
    data = make_graph({"a": 6, "b": 1}, {AB: [(2, 0)], BA: back})
    sampler = MetaPathSampler(data, ["a-b-a"], bound, edge_ids=True)
    assert_uniform(last_edges(sampler, root=2), comb(num_eligible, bound))


def test_several_banned_nodes_leave_the_subsets_uniform():
    edges = [(4, 1)] + [(1, a) for a in (0, 1, 1, 2, 3, 4, 4, 5, 6)]
    sampler = MetaPathSampler(
        make_graph({"a": 7}, {AA: edges}), ["a-a-a"], 2, edge_ids=True
    )
    assert_uniform(last_edges(sampler, root=4), comb(5, 2))


def test_all_parts_of_a_hub_are_reached_equally():
    sampler = MetaPathSampler(star(10**6), ["a-b"], 10, edge_ids=True)
    edges = [edge for subset in last_edges(sampler, trials=2000) for edge in subset]
    assert_uniform((edge // 10**4 for edge in edges), 100)
    assert_uniform((edge % 64 for edge in edges), 64)


def test_cap_is_uniform_over_rows_not_over_branches():
    back = [(0, 1)] + [(1, a) for a in range(2, 7)]
    data = make_graph({"a": 7, "b": 2}, {AB: [(0, 0), (0, 1)], BA: back})
    sampler = MetaPathSampler(data, ["a-b-a"], -1, edge_ids=True, max_instances=2)
    assert_uniform(last_edges(sampler), comb(6, 2))


def test_roots_siblings_and_relations_draw_independently():
    twin = ("b", "twin", "a")
    fan = [(0, a) for a in range(3)]
    parallel = [(a, 0) for a in range(2 * TRIALS) for _ in range(2)]
    data = make_graph({"a": 2 * TRIALS, "b": 1}, {AB: parallel, BA: fan, twin: fan})
    sampler = MetaPathSampler(data, [[AB, BA], [AB, twin]], [2, 1], revisit=True)
    one, other = (
        f.index[:, :, 2] for f in sampler.sample(range(2 * TRIALS), 0).values()
    )
    draws = one[::2, 0], one[::2, 1], one[1::2, 0], other[::2, 0]
    assert_uniform(zip(*(d.tolist() for d in draws), strict=True), 3**4)
