"""Weights, times and excluded links."""

from collections import Counter
from itertools import permutations
from math import prod

import pytest
import torch
from scipy.stats import chisquare

from pyg_metapath import EndNodeSampler, MetaPath, MetaPathSampler
from tests.brute_force import eligible, rows_of
from tests.graphs import AA, AB, BA, BC, make_graph, random_multigraph

REV_AB, REV_BA, REV_AA = (
    ("b", "rev_to", "a"),
    ("a", "rev_back", "b"),
    ("a", "rev_follows", "a"),
)
PATHS = [
    MetaPath(hops)
    for hops in ([AB, BA, AB], [AA, AA, REV_AA], [REV_BA, REV_AB], [AA, AB, BC])
]
ROOTS = torch.arange(8).repeat(3)


def stored(hop):
    return (hop[2], hop[1][4:], hop[0]) if hop[1].startswith("rev_") else hop


def assert_draws_among(data, sampler, found, bound, revisit, allowed):
    """Each partial instance grew by min(λ, allowed edges), all of them allowed.
    `allowed(row, hop, edge, source, target)` judges one step."""
    for path in sampler.metapaths:
        prefix = MetaPath(path.edge_types[:-1]) if len(path) > 1 else None
        for i, root in enumerate(ROOTS.tolist()):
            rows = rows_of(found[path], i)
            parents = rows_of(found[prefix], i) if prefix else [((root,), ())]
            assert len(set(rows)) == len(rows)
            grown = 0
            for nodes, edges in parents:
                options = {
                    ((*nodes, node), (*edges, edge))
                    for edge, node in eligible(data, path, nodes, revisit)
                    if allowed(i, path.edge_types[-1], edge, nodes[-1], node)
                }
                taken = len(options.intersection(rows))
                assert taken == (
                    len(options) if bound < 0 else min(bound, len(options))
                )
                grown += taken
            assert grown == len(rows)


def with_prefixes(paths):
    return [p.edge_types[:n] for p in paths for n in range(1, len(p) + 1)]


@pytest.mark.parametrize("bound", [-1, 0, 1, 3])
@pytest.mark.parametrize("on", ["edges", "nodes", "both"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"time_window": 4, "revisit": True},
        {"temporal_strategy": "last"},
        {"weight_attr": "w"},
    ],
)
def test_only_edges_in_a_roots_time_span_are_drawn(bound, on, options):
    data = random_multigraph(1, num_edges=60)
    for edge_type in (AB, BA, AA):  # BC has neither times nor weights.
        data[edge_type].w = torch.randint(3, (60,)).float()
        if on != "nodes":
            data[edge_type].time = torch.randint(-5, 5, (60,))
    if on != "edges":
        data["b"].time = torch.randint(-5, 5, (11,)).int()
    times, window = torch.randint(-6, 6, ROOTS.shape), options.get("time_window", 99)

    def allowed(i, hop, edge, source, target):
        store, nodes = data[stored(hop)], data[hop[2]]
        stamps = [
            s.time[at] for s, at in [(store, edge), (nodes, target)] if "time" in s
        ]
        weightless = "weight_attr" in options and "w" in store and store.w[edge] == 0
        return not weightless and (not stamps or 0 <= times[i] - max(stamps) <= window)

    sampler = MetaPathSampler(
        data, with_prefixes(PATHS), bound, edge_ids=True, time_attr="time", **options
    )
    found = sampler.sample(ROOTS, input_time=times)
    assert_draws_among(data, sampler, found, bound, options.get("revisit"), allowed)


@pytest.mark.parametrize("bound", [-1, 1, 3])
@pytest.mark.parametrize("link_type", [AB, BA, AA, ("a", "likes", "b")])
@pytest.mark.parametrize("scope", ["pair", "batch"])
def test_excluded_links_are_not_crossed_and_use_up_nothing(bound, link_type, scope):
    data = random_multigraph(2, num_edges=60)
    data["a", "likes", "b"].edge_index = torch.empty(2, 0, dtype=torch.long)
    links = torch.stack([ROOTS, torch.randint(8, ROOTS.shape)])
    links = links.flip(0) if link_type == BA else links

    def allowed(i, hop, edge, source, target):
        kind = stored(hop)
        u, v = data[kind].edge_index[:, edge].tolist()
        pairs = links.T.tolist() if scope == "batch" else [links[:, i].tolist()]
        own = kind == link_type and [u, v] in pairs
        return not own and not (kind[::2] == link_type[::-2] and [v, u] in pairs)

    sampler = MetaPathSampler(data, with_prefixes(PATHS), bound, edge_ids=True)
    found = sampler.sample(ROOTS, exclude=(link_type, links), exclude_scope=scope)
    assert_draws_among(data, sampler, found, bound, False, allowed)


def test_the_stored_reverse_of_a_symmetric_relation_is_excluded():
    data = make_graph({"a": 2}, {AA: [[0, 1], [1, 0]], REV_AA: [[1, 0], [0, 1]]})
    found = MetaPathSampler(data, [[AA], [REV_AA]]).sample(
        [0], exclude=(AA, [[0], [1]])
    )
    assert [each.num_instances for each in found.values()] == [0, 0]


def test_mirrors_under_other_names_are_excluded():
    twin, both = ("a", "followed", "a"), [[0, 1], [1, 0]]
    data = make_graph(
        {"a": 2, "b": 2}, {AA: both, twin: both, AB: [[0, 1]], BA: [[1, 0]]}
    )
    for hop, root, link in [(twin, 0, (AA, [[0], [1]])), (BA, 1, (REV_AB, [[1], [0]]))]:
        sampler = MetaPathSampler(data, [[hop]])
        assert sampler.sample([root])[[hop]].num_instances == 1
        assert sampler.sample([root], exclude=link)[[hop]].num_instances == 0


def test_a_row_depends_only_on_its_own_conditions():
    data = random_multigraph(3, size=300, num_edges=6000)
    data[AB].time, data[AA].w = torch.randint(50, (6000,)), torch.rand(6000)
    roots, times = torch.randint(300, (400,)), torch.randint(50, (400,))
    links = torch.stack([roots, torch.randint(300, (400,))])

    def rows(part, threads):
        sampler = MetaPathSampler(
            data, PATHS, 4, False, threads, time_attr="time", weight_attr="w"
        )
        found = sampler.sample(
            roots[part], 0, input_time=times[part], exclude=(BA, links[:, part].flip(0))
        )
        return [
            [f.index[i, :n].tolist() for f in found.values() for n in [f.count[i]]]
            for i in range(len(part))
        ]

    order = torch.randperm(400)
    expected = rows(torch.arange(400), 1)
    assert rows(order[:150], 4) == [expected[i] for i in order[:150]]


def many_stars(degree, copies=20_000):
    """Each node of type a has an edge to each node of type b."""
    data = make_graph({"a": copies, "b": degree}, {})
    data[AB].edge_index = torch.cartesian_prod(
        torch.arange(copies), torch.arange(degree)
    ).T
    return data


@pytest.mark.parametrize(
    ("weights", "bound"),
    [
        ([0, 1, 5], 1),
        ([1, 2, 3, 4], 2),  # A pass over the row.
        ([1, 2, 3, 4, 0, 2, 3, 1, 1], 2),  # Tries.
        ([40, 1, 2, 1, 3, 0, 2, 1], 3),  # Tries, which often give out.
        ([1e30, 1e-30, 2e-30, 3e-30, 1e-30, 0], 2),
        ([1] * 7, 3),
    ],
)
def test_weighted_draws_are_successive(weights, bound):
    data = many_stars(len(weights))
    data[AB].w = torch.tensor(weights, dtype=torch.float64).repeat(20_000)
    found = MetaPathSampler(data, [[AB]], bound, weight_attr="w").sample(range(20_000))
    seen = Counter(map(frozenset, found[[AB]].index[:, :, 1].tolist()))
    chance = Counter()
    for order in permutations([i for i, w in enumerate(weights) if w], bound):
        left = [
            sum(w for i, w in enumerate(weights) if i not in order[:n])
            for n in range(bound)
        ]
        chance[frozenset(order)] += prod(
            weights[i] / s for i, s in zip(order, left, strict=True)
        )
    likely = [subset for subset in chance if chance[subset] > 3e-4]
    assert set(seen) <= set(chance)
    counts, share = [seen[s] for s in likely], sum(chance[s] for s in likely)
    assert sum(counts) >= 0.99 * share * 20_000
    assert (
        chisquare(counts, [chance[s] / share * sum(counts) for s in likely]).pvalue
        > 1e-3
    )


@pytest.mark.parametrize("window", [4, 9])
@pytest.mark.parametrize("weight_attr", [None, "w"])
def test_draws_within_a_window_are_uniform(window, weight_attr):
    data, roots = many_stars(14), torch.arange(20_000)
    data["b"].time = torch.arange(14).flip(0)
    data[AB].w = torch.tensor([1.0] * 13 + [1e20]).repeat(20_000)  # On the earliest.
    sampler = MetaPathSampler(
        data, [[AB]], 3, time_attr="time", time_window=window, weight_attr=weight_attr
    )
    hidden = AB, torch.stack([roots, torch.full_like(roots, 3)])
    found = sampler.sample(roots, input_time=torch.full_like(roots, 11), exclude=hidden)
    seen = Counter(map(frozenset, found[[AB]].index[:, :, 1].tolist()))
    assert len(seen) == window * (window - 1) * (window - 2) // 6
    assert chisquare(list(seen.values())).pvalue > 1e-3


def test_last_takes_the_latest_eligible_edges():
    data = many_stars(6, copies=1)
    data[AB].time = torch.tensor([5, 1, 9, 3, 3, 4])
    sampler = MetaPathSampler(
        data, [[AB]], 2, time_attr="time", temporal_strategy="last"
    )
    links = AB, [[0, 0, 0], [1, 0, 1]]
    found = sampler.sample([0, 0, 0], input_time=[5, 5, 0], exclude=links)[[AB]]
    assert found.index[:, :, 1].tolist() == [[0, 5], [5, 4], [-1, -1]]


def test_roots_default_to_their_own_time_and_windows_do_not_overflow():
    data = make_graph({"a": 3}, {AA: [[0, 1], [1, 0], [1, 2], [2, 1]]})
    data["a"].time = torch.tensor([-(2**63), 7, 7])
    sampler = MetaPathSampler(data, [[AA]], time_attr="time", time_window=2**63 - 1)
    assert sampler.sample([0, 1, 2])[[AA]].tolist() == [[1, 2], [2, 1]]
    assert sampler.sample([1], input_time=[-5])[[AA]].tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    [
        ([1, -1.0], {"weight_attr": "v"}, ValueError, "not negative"),
        ([1, torch.nan], {"weight_attr": "v"}, ValueError, "finite"),
        ([1.0], {"weight_attr": "v"}, ValueError, r"shape \[2\]"),
        ([1, 2], {"weight_attr": "w"}, ValueError, "no edges have that"),
        ([1, 2], {"time_attr": "t"}, ValueError, "no nodes or edges"),
        ([1, 2.5], {"time_attr": "v"}, TypeError, "must hold integers"),
        ([1, 2], {"time_window": 3}, ValueError, "need a 'time_attr'"),
        ([1, 2], {"time_attr": "v", "time_window": -1}, ValueError, "time_window"),
        (
            [1, 2],
            {"time_attr": "v", "weight_attr": "v", "temporal_strategy": "last"},
            ValueError,
            "nothing to do",
        ),
    ],
)
def test_bad_weights_and_times(values, options, error, message):
    data = many_stars(2, copies=1)
    data[AB].v = torch.tensor(values)
    with pytest.raises(error, match=message):
        MetaPathSampler(data, [[AB]], **options)


@pytest.mark.parametrize("option", ["time_attr", "weight_attr"])
def test_a_mirror_without_the_attribute_is_refused(option):
    data = make_graph({"a": 1, "b": 2}, {AB: [[0, 0], [0, 1]], BA: [[1, 0], [0, 0]]})
    data[AB].v = torch.tensor([1, 2])
    with pytest.raises(ValueError, match=r"mirrors .* but lacks its 'v'"):
        MetaPathSampler(data, [[AB, BA]], **{option: "v"})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ({}, ValueError, "as 'input_time'"),
        ({"input_time": [1, 2]}, ValueError, r"shape \[1\]"),
        ({"input_time": [1], "exclude": [[0], [0]]}, TypeError, "triple"),
        ({"input_time": [1], "exclude": (AB, [[0], [2]])}, IndexError, "node 2"),
        ({"input_time": [1], "exclude": (AB, [[0, 0], [0, 1]])}, ValueError, "each of"),
        ({"input_time": [1], "exclude": (BC, [[0], [0]])}, ValueError, "names 'c'"),
        (
            {"input_time": [1], "exclude": (BA, [[0], [0]])},
            ValueError,
            "unknown relation",
        ),
    ],
)
def test_bad_conditions(call, error, message):
    data = many_stars(2, copies=1)
    data[AB].time = torch.tensor([1, 2])
    with pytest.raises(error, match=message):
        MetaPathSampler(data, [[AB]], time_attr="time").sample([0], **call)


def test_conditions_that_would_be_ignored_are_refused():
    data = many_stars(2, copies=1)
    with pytest.raises(ValueError, match="needs a 'time_attr'"):
        MetaPathSampler(data, [[AB]]).sample([0], input_time=[1])
    with pytest.raises(ValueError, match="need a MetaPathSampler"):
        EndNodeSampler(data, [[AB]]).sample([0], exclude=(AB, [[0], [0]]))


@pytest.mark.parametrize("scope", ["pair", "batch"])
def test_no_roots_and_no_links(scope):
    sampler, none = MetaPathSampler(many_stars(2, copies=1), [[AB]]), (AB, [[], []])
    assert sampler.sample([], exclude=none, exclude_scope=scope)[[AB]].num_roots == 0
    assert sampler.sample([0], exclude=none, exclude_scope="batch")[[AB]].count == 2
