import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from pyg_metapath import GraphIndex, MetaPathSampler, fit
from pyg_metapath.datasets import planted_graph
from pyg_metapath.index import file
from pyg_metapath.index.csr import Csr
from tests.graphs import AA, AB, make_graph, random_multigraph

PATHS = ["a-b-a", "a-b-c", "a-a"]
RICH = {"edge_ids": True, "weight_attr": "w", "time_attr": "time"}


@pytest.fixture
def data():
    data = random_multigraph(0)
    data[AB].w, data["a"].time = torch.arange(30.0), torch.arange(8)
    return data


@pytest.fixture
def path(data, tmp_path):
    GraphIndex(data).save(tmp_path / "graph.index")
    return tmp_path / "graph.index"


def draw(sampler):
    found = sampler.sample(range(8), seed=0).values()
    return [(f.tolist(), f.edge_id is not None and f.edge_id.tolist()) for f in found]


@pytest.mark.parametrize("options", [{}, RICH])
def test_a_shared_or_saved_index_gives_the_same_sample(data, path, options):
    built = GraphIndex(data, **options)
    built.save(path)
    expected = draw(MetaPathSampler(data, PATHS, 2, **options))
    data[AB].edge_index = data[AB].edge_index.int()
    for index in (built, GraphIndex.open(path), path, str(path)):
        sampler = MetaPathSampler(data, PATHS, 2, index=index, **options)
        assert draw(sampler) == draw(pickle.loads(pickle.dumps(sampler))) == expected
    assert [p.name for p in path.parent.iterdir()] == [path.name]


def test_a_file_of_format_version_1_opens():
    data = make_graph({"a": 3}, {AA: [[0, 1], [0, 2], [2, 1]]})
    data[AA].w, data[AA].time = torch.tensor([1.0, 0, 2]), torch.tensor([1, 2, 3])
    index = Path(__file__).with_name("version-1.index")
    sampler = MetaPathSampler(data, [[AA]], index=index, **RICH)
    found = sampler.sample([0, 2, 2], input_time=[9, 2, 3])[[AA]]
    assert (found.tolist(), found.packed_edge_id.tolist()) == (
        [[0, 1], [2, 1]],
        [[0], [2]],
    )


def test_an_opened_index_is_mapped_and_pickles_by_name(data, path):
    index = GraphIndex.open(path)
    address = index[AB].col.ctypes.data
    maps = [
        line
        for line in Path("/proc/self/maps").read_text().splitlines()
        if str(path) in line
    ]
    spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps]
    assert any(low <= address < high for low, high in spans)
    sent = pickle.dumps(index)
    assert len(sent) < 600
    GraphIndex(data, ["a-a"]).save(path)
    assert draw(MetaPathSampler(data, PATHS, index=index))  # It keeps the old file.
    with pytest.raises(ValueError, match="replaced"):
        pickle.loads(sent)


def test_a_truncated_or_damaged_file_is_refused(path):
    whole = path.read_bytes()
    for size in (0, 5, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            GraphIndex.open(path)
    path.write_bytes(whole[:-2] + b"\x7f\x7f")
    with pytest.raises(ValueError, match="damaged"):
        GraphIndex.open(path)


def test_other_formats_are_refused(data, path, monkeypatch):
    safetensors.numpy.save_file({"x": np.ones(2)}, path)
    with pytest.raises(ValueError, match="is not a pyg_metapath index"):
        GraphIndex.open(path)
    with monkeypatch.context() as patch:
        patch.setattr(file, "_ARCHIVE", file._ARCHIVE._replace(version=2))
        GraphIndex(data).save(path)
    with pytest.raises(ValueError, match="version 2"):
        GraphIndex.open(path)
    index = GraphIndex(data)
    index[AB].col[0] = 99
    index.save(path)
    with pytest.raises(ValueError, match="malformed"):
        MetaPathSampler(data, PATHS, index=path)


@pytest.mark.parametrize("change", ["edge", "size", "weight", "time"])
def test_an_index_of_another_graph_is_refused(data, path, change):
    GraphIndex(data, **RICH).save(path)
    data["c"].num_nodes += change == "size"
    data[AB].edge_index[1, 0] += change == "edge"
    data[AB].w[3] += change == "weight"
    data["a"].time[3] += change == "time"
    with pytest.raises(ValueError, match="another graph"):
        MetaPathSampler(data, PATHS, index=path, **RICH)


def test_an_index_must_hold_what_the_sampler_needs(data):
    for built, wanted in [({}, RICH), ({"time_attr": "time"}, {})]:
        with pytest.raises(ValueError, match="was built with"):
            MetaPathSampler(data, PATHS, index=GraphIndex(data, **built), **wanted)
    with pytest.raises(ValueError, match="lacks"):
        MetaPathSampler(data, PATHS, index=GraphIndex(data, ["a-a"]))
    spare = MetaPathSampler(data, PATHS, index=GraphIndex(data, edge_ids=True))
    assert draw(spare) == draw(MetaPathSampler(data, PATHS))


def test_a_failed_save_leaves_the_earlier_file(data, path, monkeypatch):
    def fill_disk(arrays, partial, metadata):
        partial.write_bytes(b"half")
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(safetensors.numpy, "save_file", fill_disk)
    with pytest.raises(OSError, match="No space"):
        GraphIndex(data).save(path)
    assert [p.read_bytes() for p in path.parent.iterdir()] == [before]


def test_a_file_that_is_written_over_in_place_is_not_read(data, path):
    sampler = MetaPathSampler(data, PATHS, index=path)
    path.write_bytes(b"")
    for use in (sampler.sample, sampler.estimate):
        with pytest.raises(ValueError, match="has been written to"):
            use([1])


def test_a_file_that_is_replaced_or_deleted_is_still_read(data, path):
    sampler = MetaPathSampler(data, PATHS, index=path)
    before = sampler.sample(range(8), 0)["a-b-a"].tolist()
    GraphIndex(random_multigraph(1)).save(path)
    path.unlink()
    assert sampler.sample(range(8), 0)["a-b-a"].tolist() == before


def test_fit_takes_an_index(tmp_path):
    data, _ = planted_graph(100)
    GraphIndex(data).save(tmp_path / "index")
    own, given = (
        fit(data, "author", epochs=2, progress=False, index=index)
        for index in (None, tmp_path / "index")
    )
    assert torch.equal(own.predict_proba(), given.predict_proba())
    other, _ = planted_graph(100, seed=1)
    assert torch.equal(own.predict(data=other), given.predict(data=other))


@pytest.mark.parametrize("start", [2**31 + 5, 2**32 + 5])
@pytest.mark.parametrize("options", [{}, {"exclude": (AA, [[4], [2]])}])
def test_rows_beyond_two_to_the_31_edges_are_addressed(tmp_path, start, options):
    """The arrays are files with holes, so only the last row takes any space."""
    col, edge_id = (
        np.memmap(tmp_path / name, name, "w+", shape=start + 3) for name in ("i4", "i8")
    )
    col[start:], edge_id[start:] = [1, 2, 3], start + np.arange(3)
    rowptr = np.append(np.linspace(0, start, 5).astype(np.int64), start + 3)
    data = make_graph({"a": 5}, {AA: []})
    index = GraphIndex(data, [[AA]], edge_ids=True)
    vars(index[AA]).update(vars(Csr(rowptr, col, edge_id, 2**30 + 2)))

    found = MetaPathSampler(data, [[AA]], 3, index=index, edge_ids=True).sample(
        [4], **options
    )
    rows = zip(found[[AA]].tolist(), found[[AA]].packed_edge_id.tolist(), strict=True)
    assert sorted(rows) == [
        ([4, n], [start + n - 1]) for n in ([1, 3] if options else [1, 2, 3])
    ]
