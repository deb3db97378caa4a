import pickle

import pytest

from pyg_metapath import MetaPath
from tests.graphs import AA, AB, BA, BC, make_graph, random_multigraph

CB = ("c", "rev_in", "b")


def test_is_a_value():
    path = MetaPath([AB, list(BC)])
    assert path.edge_types == (AB, BC)
    assert path.node_types == ("a", "b", "c")
    assert len(path) == 2
    assert str(path) == "a -to-> b -in-> c"
    assert {path: 1}[pickle.loads(pickle.dumps(MetaPath([AB, BC])))] == 1
    assert path != MetaPath([AB, BA])
    with pytest.raises(AttributeError):
        path.edge_types = ()


@pytest.mark.parametrize(
    "form",
    [
        "a-b-c-b",
        "a - b - c - b",
        "a->b->c->b",
        "a -to-> b -in-> c -rev_in-> b",
        "a-b -in-> c-b",
        [("a", "b"), ("b", "c"), ("c", "b")],
        [AB, ("b", "c"), CB],
        MetaPath([AB, BC, CB]),
    ],
)
def test_all_forms_parse_alike(form):
    assert MetaPath.parse(form, random_multigraph(0)) == MetaPath([AB, BC, CB])


def test_stored_relations_win_over_reverse_hops():
    assert MetaPath.parse("b-a-a", random_multigraph(0)) == MetaPath([BA, AA])


def test_names_may_hold_hyphens_and_spaces():
    hop = ("side-effect", "is-seen with", "side")
    data = make_graph({"side": 1, "side-effect": 1}, {hop: []})
    path = MetaPath([hop])
    assert MetaPath.parse("side-effect-side", data) == path
    assert MetaPath.parse(str(path), data) == path


def test_ambiguous_hop_lists_the_candidates():
    data = make_graph({"a": 1}, {AA: [], ("a", "blocks", "a"): []})
    with pytest.raises(ValueError, match=r"ambiguous.*follows.*blocks"):
        MetaPath.parse("a-a", data)


@pytest.mark.parametrize(
    ("form", "error", "message"),
    [
        ([AB, AA], ValueError, r"hop 2.*starts at 'a'.*ends at 'b'"),
        ([("a", "nope", "b")], ValueError, "Unknown relation"),
        ("a-c", ValueError, "No relation joins 'a' and 'c'"),
        ("a-z", ValueError, "Cannot read"),
        ("a-b-", ValueError, "Cannot read"),
        ("a", ValueError, "is a node type, not a metapath"),
        ([], ValueError, "at least one hop"),
        (AB, TypeError, "list of .* triples"),
        (7, TypeError, "list of .* triples"),
    ],
)
def test_bad_path_names_the_cause_and_creates_no_type(form, error, message):
    data = random_multigraph(0)
    before = data.metadata()
    with pytest.raises(error, match=message):
        MetaPath.parse(form, data)
    assert data.metadata() == before
