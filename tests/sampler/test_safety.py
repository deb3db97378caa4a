"""Nothing that a program does around a sampler can crash it or make it leak."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from pyg_metapath import EndNodeSampler, MetaPathSampler
from tests.graphs import AA, AB, BA, random_multigraph
from tests.subprocesses import run_python

SAMPLERS = {
    "plain": lambda data: MetaPathSampler(data, [[AB, BA, AA]], 5, edge_ids=True),
    "weighted": lambda data: MetaPathSampler(data, [[AB, BA, AA]], 5, weight_attr="w"),
    "timed": lambda data: MetaPathSampler(data, [[AB, BA, AA]], 5, time_attr="t"),
    "ends": lambda data: EndNodeSampler(data, [[AB, BA, AA]], 20),
}


def attributed_graph():
    data = random_multigraph(0, 400, 6000)
    data["a"].t = torch.randint(9, (400,))
    for store in data.edge_stores:
        store.w, store.t = torch.rand(6000).double(), torch.randint(9, (6000,))
    return data


def rows(sampler, seed):
    (found,) = sampler.sample(range(400), seed).values()
    return found.index


@pytest.mark.parametrize("kind", SAMPLERS)
def test_a_graph_may_be_overwritten_and_freed(kind):
    data = attributed_graph()
    sampler = SAMPLERS[kind](data)
    before = rows(sampler, 0)
    for store in data.stores:
        for value in filter(torch.is_tensor, store.values()):
            value.fill_(-(2**40))
    del data, store, value
    gc.collect()
    assert torch.equal(rows(sampler, 0), before)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_threads_may_share_a_sampler_while_its_memory_is_moved(kind):
    sampler = SAMPLERS[kind](attributed_graph())
    expected = [rows(sampler, seed) for seed in range(24)]

    def work(seed):
        if seed % 8 == 3:
            sampler.share_memory_()
        return rows(sampler, seed)

    with ThreadPoolExecutor(4) as threads:
        assert all(map(torch.equal, threads.map(work, range(24)), expected))


@pytest.mark.process
def test_ctrl_c_stops_a_call_that_would_take_hours(tmp_path):
    """How soon is in benchmarks/limits.py. Without an answer, the run times out."""
    output = run_python(
        """
        import os, signal, threading, torch
        from torch_geometric.data import HeteroData
        from pyg_metapath import EndNodeSampler, MetaPathSampler

        signal.signal(signal.SIGINT, signal.default_int_handler)
        data = HeteroData(a={"num_nodes": 3000})
        data["a", "to", "a"].edge_index = torch.randint(3000, (2, 300_000))
        roots = torch.randint(3000, (4 * 10**6,))
        for threads in (1, 2):
            for sampler in (
                MetaPathSampler(data, "a-a-a-a", -1, False, threads, max_instances=1),
                EndNodeSampler(data, "-".join("a" * 30), -1, num_threads=threads),
            ):
                before = sampler.sample([0], 0)[sampler.metapaths[0]].tolist()
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                try:
                    sampler.sample(roots, padded=False)
                except KeyboardInterrupt:
                    after = sampler.sample([0], 0)[sampler.metapaths[0]].tolist()
                    print(before == after)
        """,
        tmp_path,
    )
    assert output.split() == ["True"] * 4


@pytest.mark.process
def test_memory_stays_flat_and_a_daemon_thread_may_outlive_python(
    tmp_path,
):
    output = run_python(
        """
        import threading, time, torch
        from torch_geometric.data import HeteroData
        from pyg_metapath import EndNodeSampler, MetaPathSampler

        def resident():
            return 4096 * int(open("/proc/self/statm").read().split()[1])

        def cycle(i):
            data = HeteroData(a={"num_nodes": 2000})
            data["a", "to", "a"].edge_index = torch.randint(2000, (2, 10_000 + i % 99))
            kind = EndNodeSampler if i % 4 == 0 else MetaPathSampler
            kind(data, "a-a-a", 5).sample(range(1000), padded=i % 2, relabel=i % 3 == 0)
            try:
                MetaPathSampler(data, "a-a-a", max_bytes=200_000).sample(range(2000))
            except MemoryError:
                return data

        for i in range(100):
            cycle(i)
        before = resident()
        for i in range(1000):
            data = cycle(i)
        print(resident() - before)

        def for_ever():
            sampler = MetaPathSampler(data, "a-a-a-a-a", num_threads=1)
            while True:
                sampler.sample(range(2000), 0)

        threading.Thread(target=for_ever, daemon=True).start()
        time.sleep(0.1)
        """,
        tmp_path,
    )
    assert int(output) < 4 * 2**20  # One cycle's index and sample take 0.5 MiB.


@pytest.mark.process
def test_spawned_processes_share_an_index_by_either_strategy(tmp_path):
    output = run_python(
        """
        import torch.multiprocessing as mp
        from pyg_metapath import EndNodeSampler, GraphIndex, MetaPathSampler
        from pyg_metapath.datasets import planted_graph

        PATH = "author-paper-author"

        def draw(*samplers):
            return [sampler.sample(range(99), 0)[PATH].tolist() for sampler in samplers]

        def child(_, samplers, index, expected):
            print(draw(*samplers) == expected and index.nbytes > 0)

        if __name__ == "__main__":
            data = planted_graph(200)[0]
            index = GraphIndex(data)
            sent = MetaPathSampler(data, PATH, index=index), EndNodeSampler(data, PATH)
            expected = draw(*sent)
            mp.spawn(child, (sent, GraphIndex(data), expected))
            left = MetaPathSampler(data, PATH, index=index)  # Reads the shared memory.
            mp.set_sharing_strategy("file_system")
            sent[0].share_memory_()
            print(draw(left, *sent) == [expected[0], *expected])
        """,
        tmp_path,
    )
    assert output.split() == ["True"] * 2
