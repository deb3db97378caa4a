"""Random schemas, multigraphs and options, against the brute-force twin."""

from dataclasses import dataclass
from itertools import groupby

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pyg_metapath import EndNodeSampler, MetaPath, MetaPathSampler
from tests.brute_force import all_ends, eligible, rows_of, stored_type
from tests.graphs import make_graph

SEEDED = settings(max_examples=150, derandomize=True, database=None, deadline=None)
TIMES = st.integers(-3, 3) | st.sampled_from([-(2**63), 2**63 - 1])


@dataclass
class Case:
    data: object
    paths: list
    roots: list


def vector(draw, values, size):
    return torch.tensor(draw(st.lists(values, min_size=size, max_size=size))).long()


@st.composite
def cases(draw):
    """A graph with weights and times, and paths from 'a' with all their prefixes."""
    sizes = {"a": draw(st.integers(1, 7))}
    sizes |= {t: draw(st.integers(0, 7)) for t in "bc"}
    ends = draw(st.lists(st.tuples(*[st.sampled_from("aabc")] * 2), max_size=3))
    ends = [("a", draw(st.sampled_from("ab"))), *ends]
    data = make_graph(sizes, {})
    for i, (src, dst) in enumerate(ends):
        size = draw(st.integers(0, 40)) if sizes[src] and sizes[dst] else 0
        store = data[src, f"r{i}", dst]
        store.edge_index = torch.stack(
            [
                vector(draw, st.integers(0, max(sizes[t] - 1, 0)), size)
                for t in (src, dst)
            ]
        )
        store.w = vector(draw, st.sampled_from([1, 0, 3, 10**12]), size).double()
        store.t = vector(draw, TIMES, size)

    hops = data.edge_types + [(b, f"rev_{r}", a) for a, r, b in data.edge_types]
    paths = []
    for length in draw(st.lists(st.integers(1, 3), min_size=1, max_size=3)):
        path = []
        for _ in range(length):
            at = path[-1][2] if path else "a"
            path.append(draw(st.sampled_from([hop for hop in hops if hop[0] == at])))
        paths += MetaPath(path).prefixes()
    roots = draw(st.lists(st.integers(0, sizes["a"] - 1), max_size=4))
    return Case(data, [*dict.fromkeys(paths)], roots)


@st.composite
def options(draw, case):
    """Returns those of a sampler, and those of a call."""
    own = {"num_neighbors": draw(st.lists(st.integers(0, 5), min_size=3, max_size=3))}
    own["num_neighbors"][draw(st.integers(0, 2))] = draw(st.sampled_from([-1, 2, 17]))
    own["revisit"], call = (
        draw(st.booleans()),
        {"seed": draw(st.integers(0, 2**64 - 1))},
    )
    if draw(st.booleans()):
        own |= {"time_attr": "t", "time_window": draw(st.none() | st.integers(0, 4))}
        own["temporal_strategy"] = draw(st.sampled_from(["uniform", "last"]))
        call["input_time"] = vector(draw, TIMES, len(case.roots))
    if own.get("temporal_strategy") != "last" and draw(st.booleans()):
        own["weight_attr"] = "w"
    edges = case.data["r0"].edge_index
    if edges.size(1) > 0 and draw(st.booleans()):
        chosen = vector(draw, st.integers(0, edges.size(1) - 1), len(case.roots))
        call["exclude"] = case.data.edge_types[0], edges[:, chosen]
        call["exclude_scope"] = draw(st.sampled_from(["pair", "batch"]))
    return own, call


def is_allowed(data, own, call, i, hop, edge, source, target):
    stored = stored_type(data, hop)
    if "weight_attr" in own and data[stored].w[edge] == 0:
        return False
    if "time_attr" in own:
        age, window = (
            int(call["input_time"][i]) - int(data[stored].t[edge]),
            own["time_window"],
        )
        if age < 0 or (window is not None and age > window):
            return False
    if "exclude" not in call:
        return True
    relation, links = call["exclude"]
    links = (
        links.T.tolist() if call["exclude_scope"] == "batch" else [links[:, i].tolist()]
    )
    u, v = (source, target) if stored == hop else (target, source)
    is_link = stored == relation and [u, v] in links
    is_opposite = stored[::2] == relation[::-2] and [v, u] in links
    return not is_link and not is_opposite


@SEEDED
@given(st.data())
def test_each_instance_grows_by_as_many_allowed_edges_as_it_may(choices):
    case = choices.draw(cases())
    own, call = choices.draw(options(case))
    sampler = MetaPathSampler(case.data, case.paths, edge_ids=True, **own)
    found = sampler.sample(case.roots, **call)
    for path in case.paths:
        hop, bound = path.edge_types[-1], own["num_neighbors"][len(path) - 1]
        for i, root in enumerate(case.roots):
            rows, grown = rows_of(found[path], i), 0
            parents = [((root,), ())]
            if len(path) > 1:
                parents = rows_of(found[path.prefix(len(path) - 1)], i)
            for nodes, edges in parents:
                allowed = {
                    ((*nodes, node), (*edges, edge))
                    for edge, node in eligible(case.data, path, nodes, own["revisit"])
                    if is_allowed(case.data, own, call, i, hop, edge, nodes[-1], node)
                }
                taken = allowed.intersection(rows)
                assert len(taken) == (
                    len(allowed) if bound < 0 else min(bound, len(allowed))
                )
                grown += len(taken)
                if own.get("temporal_strategy") == "last" and taken:
                    time = case.data[stored_type(case.data, hop)].t.tolist()
                    earliest = min(time[ids[-1]] for _, ids in taken)
                    assert all(time[ids[-1]] <= earliest for _, ids in allowed - taken)
            assert grown == len(rows)


@SEEDED
@given(st.data())
def test_the_form_of_the_output_changes_no_row(choices):
    case = choices.draw(cases())
    own, call = choices.draw(options(case))
    whole = MetaPathSampler(case.data, case.paths, **own).sample(case.roots, **call)
    caps = {
        n: choices.draw(st.none() | st.integers(1, 9))
        for n in ("max_instances", "pad_to")
    }
    form = {name: choices.draw(st.booleans()) for name in ("padded", "relabel")}
    path, edge_ids = (
        choices.draw(st.sampled_from(case.paths)),
        choices.draw(st.booleans()),
    )
    sampler = MetaPathSampler(case.data, [path], edge_ids=edge_ids, **own, **caps)
    found = sampler.sample(case.roots, **call, **form)[path]

    cap = min(filter(None, caps.values()), default=2**31)
    assert found.count.tolist() == whole[path].count.clamp(max=cap).tolist()
    assert found.num_slots == (caps["pad_to"] or max(found.count.tolist(), default=0))
    assert torch.equal(found.index[found.mask], found.packed)
    assert (found.index[~found.mask] == -1).all()
    columns = [found.graph_ids(nodes, i) for i, nodes in enumerate(found.packed.T)]
    rows = zip(found.batch.tolist(), torch.stack(columns, 1).tolist(), strict=True)
    for i, kept in groupby(rows, key=lambda row: row[0]):
        rest = iter(whole[path].index[i].tolist())
        assert all(row in rest for _, row in kept)  # They keep their order, too.


@SEEDED
@given(cases(), st.sampled_from([-1, 0, 1, 2, 5]), st.integers(0, 99))
def test_end_nodes_are_distinct_reachable_and_as_many_as_can_be(case, bound, seed):
    found = EndNodeSampler(case.data, case.paths, bound).sample(case.roots, seed)
    for path in case.paths:
        for i, root in enumerate(case.roots):
            ends = found[path].index[i, : found[path].count[i], 1].tolist()
            reachable = all_ends(case.data, path, root)
            assert len(ends) == (
                len(reachable) if bound < 0 else min(bound, len(reachable))
            )
            assert len(reachable.intersection(ends)) == len(ends)
