import pytest
from torch_geometric.transforms import ToSparseTensor

from pyg_metapath import enumerate_metapaths
from tests.graphs import AA, AB, BA, BC, make_graph, random_multigraph

SIZES = {"a": 3, "b": 3, "c": 3}


def relations(data, root_type):
    return [path.edge_types[0][1] for path in enumerate_metapaths(data, root_type, 1)]


def test_lists_all_paths_shortest_first():
    data = make_graph(SIZES, {AB: [(0, 1)], BC: [(1, 2)]})
    assert [str(path) for path in enumerate_metapaths(data, "a", max_hops=2)] == [
        "a -to-> b",
        "a -to-> b -in-> c",
        "a -to-> b -rev_to-> a",
    ]


@pytest.mark.parametrize(
    ("back", "expected"),
    [
        ([(1, 0), (2, 0), (2, 0)], ["back"]),
        ([(2, 0), (1, 0), (2, 0)], ["back"]),
        ([(1, 0), (1, 0), (2, 0)], ["back", "rev_to"]),
        ([(1, 0)], ["back", "rev_to"]),
    ],
)
def test_reverse_hop_is_added_unless_the_edges_are_mirrored(back, expected):
    data = make_graph(SIZES, {AB: [(0, 1), (0, 2), (0, 2)], BA: back})
    assert relations(data, "b") == expected


def test_symmetric_relation_mirrors_itself():
    assert relations(make_graph(SIZES, {AA: [(0, 1), (1, 0)]}), "a") == ["follows"]
    directed = make_graph(SIZES, {AA: [(0, 1)]})
    assert relations(directed, "a") == ["follows", "rev_follows"]


def test_stored_name_is_not_listed_twice():
    data = make_graph(SIZES, {AB: [(0, 1)], ("b", "rev_to", "a"): [(2, 2)]})
    assert relations(data, "b") == ["rev_to"]


def test_mirror_is_found_in_sparse_matrices():
    data = make_graph(SIZES, {AB: [(0, 2), (1, 0)], BA: [(2, 0), (0, 1)]})
    assert relations(ToSparseTensor()(data), "b") == ["back"]


def test_too_many_paths_are_counted_but_not_built():
    with pytest.raises(ValueError, match=r"There are [\d,]{15,} metapaths"):
        enumerate_metapaths(random_multigraph(0), "a", max_hops=30)


def test_bad_arguments():
    data = random_multigraph(0)
    with pytest.raises(ValueError, match="Unknown node type 'z'"):
        enumerate_metapaths(data, "z")
    with pytest.raises(ValueError, match="max_hops"):
        enumerate_metapaths(data, "a", 0)
    with pytest.raises(TypeError, match="HeteroData"):
        enumerate_metapaths(data.to_homogeneous(), "a")
