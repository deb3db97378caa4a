"""The loaders among PyG's own tools, and in other processes."""

import pickle
from functools import partial

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.testing import assert_close
from torch_geometric.data import HeteroData, TensorAttr
from torch_geometric.loader import PrefetchLoader

from pyg_metapath import GraphIndex, LinkMetaPathLoader, MetaPathLoader, MetaPathSampler
from pyg_metapath.rows import Rows
from tests.graphs import AB, random_multigraph
from tests.loader.stores import Edges, Features
from tests.subprocesses import run_python

PATHS = ["a-b-a", "a-b-c"]


@pytest.fixture
def data():
    data = random_multigraph(0, size=50, num_edges=400, widths={"a": 3, "b": 5})
    data["a"].time, data[AB].time = torch.arange(50), torch.randint(50, (400,))
    return data


def node_loader(data, **options):
    return MetaPathLoader(
        data, PATHS, 2, **{"batch_size": 16, "shuffle": True} | options
    )


def link_loader(data, **options):
    options = {"batch_size": 150, "shuffle": True, "neg_sampling": "binary", **options}
    options.setdefault("edge_label_index", AB)
    return LinkMetaPathLoader(data, [*PATHS, "b-a"], 2, **options)


def contents(batch):
    rows = [
        f.tolist() for group in batch.instance_dicts().values() for f in group.values()
    ]
    n_id = {t: ids.tolist() for t, ids in batch.collect("n_id").items()}
    return rows, n_id, {t: x.to_dense().tolist() for t, x in batch.x_dict.items()}


def epochs(loader):
    torch.manual_seed(1)
    return [[contents(batch) for batch in loader] for _ in range(2)]


def add_noise(batch):
    batch["a"].x = batch["a"].x + torch.rand(1)
    return batch


@pytest.mark.parametrize(
    ("make", "method", "workers"),
    [
        (node_loader, "fork", 2),
        (link_loader, "fork", 2),
        (node_loader, "forkserver", 1),
        (node_loader, "spawn", 1),
        (link_loader, "spawn", 1),
    ],
)
def test_any_start_method_gives_the_same_batches(data, make, method, workers, tmp_path):
    np.save(tmp_path / "x.npy", data["a"].x)
    data["a"].x = np.load(tmp_path / "x.npy", mmap_mode="r")
    data["b"].x = data["b"].x.relu().to_sparse()
    options = {"transform": add_noise, "time_attr": "time", "num_threads": 4}
    expected = epochs(make(data, **options))
    assert expected[0] != expected[1]
    if method == "forkserver":
        GraphIndex(data, time_attr="time").save(tmp_path / "index")
        options["index"] = tmp_path / "index"
    options |= {"num_workers": workers, "persistent_workers": True, "timeout": 120}
    assert epochs(make(data, multiprocessing_context=method, **options)) == expected


def test_forkserver_takes_more_relations_than_file_descriptors():
    data = HeteroData(a={"x": torch.randn(9, 1)})
    for i in range(130):
        data["a", f"r{i}", "a"].edge_index = torch.randint(9, (2, i))
    make = partial(MetaPathLoader, data, [[hop] for hop in data.edge_types], 2, None, 9)
    options = {"num_workers": 1, "persistent_workers": True, "timeout": 120}
    found = epochs(make(multiprocessing_context="forkserver", **options))
    assert found == epochs(make())


def test_a_shared_index_is_pickled_once(data):
    sampler = MetaPathSampler(data, PATHS, time_attr="time")
    size = len(pickle.dumps(sampler))
    sampler.share_memory_()
    saved = pickle.dumps(sampler)
    assert len(saved) < 1.2 * size
    mine, copied = (s.sample(range(50), 0) for s in (sampler, pickle.loads(saved)))
    assert all(mine[path].tolist() == copied[path].tolist() for path in PATHS)


@pytest.mark.parametrize("make", [node_loader, link_loader])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_a_pair_of_stores_gives_the_same_batches(data, make, layout):
    if layout == "coo":
        options = {"time_attr": "time"}
    else:  # The other layouts number the edges in their own order.
        options = (
            {"edge_label_index": (AB, data[AB].edge_index)}
            if make is link_loader
            else {}
        )
    stores = Features(data), Edges(data, layout)
    assert epochs(make(stores, **options)) == epochs(make(data, **options))


def test_a_graph_as_both_stores_keeps_its_edge_times(data):
    index = GraphIndex((data, data), time_attr="time")
    paired = node_loader((data, data), time_attr="time", index=index)
    assert epochs(paired) == epochs(node_loader(data, time_attr="time"))


def test_a_second_iterator_or_a_call_leaves_an_epoch_alone(data):
    loader, seen = node_loader(data, filter_per_worker=True), []
    expected = epochs(loader)[0]
    torch.manual_seed(1)
    for batch in loader:
        seen.append(contents(batch))
        next(iter(loader))
        assert loader([4, 2])["a"].n_id[:2].tolist() == [4, 2]
    assert seen == expected
    loader.transform = lambda batch: batch["a"].batch_size
    assert list(loader) == [16, 16, 16, 2]


def test_scipy_features_are_gathered(data):
    expected = epochs(node_loader(data))
    data["a"].x = csr_array(data["a"].x.numpy())
    del data["a"].num_nodes
    assert epochs(node_loader(data)) == expected


def test_input_nodes_as_an_attribute_with_ids_and_times(data):
    loader = MetaPathLoader(
        data,
        PATHS,
        -1,
        TensorAttr("a", index=torch.tensor([7, 7, 9])),
        2,
        input_id=[30, 10, 20],
        input_time=[-1, 50, 3],
        time_attr="time",
        drop_last=True,
    )
    (batch,) = loader
    assert batch["a"].input_id.tolist() == [30, 10]
    assert batch["a"].seed_time.tolist() == [-1, 50]
    assert (batch.instances["a-b-c"].count > 0).tolist() == [False, True]


@pytest.mark.parametrize("make", [node_loader, link_loader])
def test_pinning_and_prefetching_reach_the_instances(data, make, device):
    expected = epochs(make(data))
    assert epochs(PrefetchLoader(make(data), device)) == expected
    if device.type == "cuda":
        batch = next(iter(make(data, pin_memory=True)))
        assert all(group.roots.is_pinned() for group in batch.instance_dicts().values())


@pytest.mark.parametrize("make", [node_loader, link_loader])
def test_torchs_pinning_reaches_every_tensor(data, make, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x, *_, **__: x.to("meta"))
    batch = torch.utils.data._utils.pin_memory.pin_memory(next(iter(make(data))))
    found = [f for group in batch.instance_dicts().values() for f in group.values()]
    assert len(found) >= 2
    assert all(t.is_meta for f in found for t in (f.packed, f.ptr, f.roots, *f.n_id))
    assert batch["a"].x.is_meta


@pytest.mark.parametrize("make", [node_loader, link_loader])
def test_lightning_can_rebuild_a_loader_with_all_its_options(data, make):
    utilities = pytest.importorskip("lightning.pytorch.utilities.data")
    loader = make(
        data, time_attr="time", transform=add_noise, shuffle=False, sample_seed=1
    )
    assert epochs(utilities._update_dataloader(loader, loader.sampler)) == epochs(
        loader
    )


def test_forked_workers_do_not_hang_after_threads_have_run(tmp_path):
    script = """
        import os, signal, torch
        from pyg_metapath import MetaPathLoader
        from pyg_metapath.datasets import planted_graph

        torch.set_num_threads(4)
        data, path = planted_graph()
        torch.randn(1000, 1000).exp().sum()
        for workers in (0, 2):
            for ends in (False, True):
                loader = MetaPathLoader(
                    data, [path], batch_size=1000, num_threads=4, distinct_ends=ends,
                    num_workers=workers,
                    multiprocessing_context="fork" if workers else None,
                )
                print(sum(b["author"].batch_size for b in loader), flush=True)
        if os.fork() == 0:  # No worker, so torch keeps its four threads.
            signal.alarm(60)
            roots = torch.tensor([*range(2000)] * 20)
            loader = MetaPathLoader(data, [path], 10, roots, 2000, shuffle=True)
            print(next(iter(loader))["author"].batch_size, flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(script, tmp_path).split() == ["2000"] * 5


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize(
    "layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
)
def test_sparse_rows_are_gathered(layout):
    dense, n_id = torch.randn(9, 4).relu().half(), torch.tensor([8, 0, 3, 3])
    rows = Rows(dense.to_sparse(layout=layout))
    assert_close(rows.select(n_id).to_dense(), dense[n_id])
    assert rows.select(n_id[:0]).shape == (0, 4)


def test_a_mapped_file_is_sent_by_name_and_a_slice_by_value(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(4000.0).reshape(1000, 4))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert len(pickle.dumps(Rows(mapped))) < 600
    for x in (mapped, mapped[10:]):
        rows = pickle.loads(pickle.dumps(Rows(x)))
        assert rows.select(torch.tensor([5])).tolist() == x[[5]].tolist()
