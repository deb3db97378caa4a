"""What a root's instances do and do not depend on."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from pyg_metapath import MetaPathSampler
from tests.graphs import AB, random_multigraph
from tests.subprocesses import run_python

PATHS = ["a-b-a-b", "a-b-c", "a-a-a", "a-b"]
ROOTS = torch.arange(3000)


@pytest.fixture(scope="module")
def data():
    return random_multigraph(0, size=3000, num_edges=40_000)


def assert_same(first, second):
    assert list(first) == list(second)
    for path in first:
        assert torch.equal(first[path].index, second[path].index)


@pytest.mark.parametrize("relabel", [False, True])
@pytest.mark.parametrize("options", [{}, {"max_instances": 7, "edge_ids": True}])
def test_threads_change_nothing(data, options, relabel):
    one, *others = (
        MetaPathSampler(data, PATHS, 6, num_threads=threads, **options).sample(
            ROOTS, seed=5, relabel=relabel
        )
        for threads in (1, 2, 3, 8, 10**6)
    )
    for other in others:
        assert_same(one, other)


@pytest.mark.parametrize("cap", [None, 5])
def test_other_roots_and_paths_change_nothing(data, cap):
    together = MetaPathSampler(data, PATHS, 6, max_instances=cap).sample(ROOTS, seed=5)
    for path in PATHS:
        sampler = MetaPathSampler(data, [path], 6, max_instances=cap)
        alone = sampler.sample([2900, 17, 2900], seed=5)[path]
        expected = together[path].index[[2900, 17, 2900], : alone.num_slots]
        assert torch.equal(alone.index, expected)


def test_seed_comes_from_torch_by_default(data):
    sampler = MetaPathSampler(data, ["a-b"], 2)
    torch.manual_seed(1)
    first, second = sampler.sample(ROOTS), sampler.sample(ROOTS)
    torch.manual_seed(1)
    assert_same(first, sampler.sample(ROOTS))
    assert not torch.equal(first["a-b"].index, second["a-b"].index)


def test_copies_and_python_threads_sample_alike(data):
    sampler = MetaPathSampler(data, PATHS, 4)
    expected = sampler.sample(ROOTS, seed=2)
    copies = [sampler] * 4 + [
        copy.deepcopy(sampler),
        pickle.loads(pickle.dumps(sampler)),
    ]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda s: s.sample(ROOTS, seed=2), copies):
            assert_same(expected, found)


def test_later_changes_to_graph_and_roots_reach_nothing(data):
    data, roots = data.clone(), ROOTS.clone()
    sampler = MetaPathSampler(data, PATHS, 4)
    found = sampler.sample(roots, seed=2)
    data[AB].edge_index.fill_(10**9)
    roots.zero_()
    assert_same(found, sampler.sample(found["a-b"].roots, seed=2))


def test_recycled_memory_never_overwrites_a_live_view(data):
    sampler = MetaPathSampler(data, ["a-b-a-b"], 6)
    view = sampler.sample(ROOTS, seed=0)["a-b-a-b"].index[5:]
    expected = view.clone()
    for seed in range(1, 4):
        sampler.sample(ROOTS, seed)
    assert torch.equal(view, expected)


@pytest.mark.parametrize("early_import", ["import pyg_metapath", ""])
@pytest.mark.process
def test_forked_child_samples_alike_and_does_not_hang(early_import, tmp_path):
    output = run_python(
        f"""
        {early_import}
        import os, signal, torch
        from torch_geometric.data import HeteroData

        data = HeteroData(a={{"num_nodes": 9999}})
        data["a", "to", "a"].edge_index = torch.randint(9999, (2, 300_000))
        torch.set_num_threads(4)
        torch.ones(10**7).sum()  # Starts OpenMP's threads.

        def report():
            from pyg_metapath import MetaPathSampler
            sampler = MetaPathSampler(data, ["a-a-a"], 5, num_threads=4)
            found = sampler.sample(range(9999), seed=0)["a-a-a"]
            print(found.index.numpy().sum(), flush=True)

        if os.fork() == 0:
            signal.alarm(60)
            report()
            os._exit(0)
        os.wait()
        report()
        """,
        tmp_path,
    )
    child, parent = output.split()
    assert child == parent
