import threading

import pytest
import torch
from torch.testing import assert_close

from pyg_metapath import MetaPathLoader, MetaPathSampler, enumerate_metapaths
from pyg_metapath.train.feed import Feed, Step
from pyg_metapath.transfer import prefetch, send_ids


def test_ids_arrive_whole_from_one_buffer(device):
    tensors = [
        torch.tensor([[2**31 - 1, -1]]),
        torch.empty(0, 3).long(),
        torch.arange(6)[::2],
    ]
    moved = send_ids(tensors, device)
    assert_close([x.cpu() for x in moved], tensors)
    assert len({x.untyped_storage().data_ptr() for x in moved}) == 1


def test_the_next_batch_is_made_while_one_is_in_use(device):
    made = [threading.Event() for _ in range(4)]

    def batches():
        for i, event in enumerate(made):
            event.set()
            yield torch.full((2**16,), i, device=device)

    sums = []
    for i, batch in enumerate(prefetch(batches(), device, lambda x: [x])):
        assert made[min(i + 1, 3)].wait(timeout=60)
        sums.append(batch.sum())
    assert [int(total) for total in sums] == [i * 2**16 for i in range(4)]


def test_an_error_in_loading_reaches_the_caller(device):
    with pytest.raises(ZeroDivisionError):
        next(prefetch((1 // i for i in range(2)), device, lambda _: []))


@pytest.mark.parametrize("room", [0, 1 / 3])
def test_a_feed_gives_a_device_what_it_gives_the_cpu(data, device, room, monkeypatch):
    monkeypatch.setattr("pyg_metapath.train.feed._RESIDENT_SHARE", room)
    sampler = MetaPathSampler(data, enumerate_metapaths(data, "author", 2))
    steps, y = [Step(torch.arange(i, 99, 3), i) for i in range(3)], data["author"].y
    there, here = (
        Feed(data, sampler, d, [*sampler.num_nodes])
        for d in (device, torch.device("cpu"))
    )
    for batch, step in zip(there.batches(steps, y), steps, strict=True):
        x_dict, instances = here.load(step.roots, step.seed)
        assert {x.device.type for x in batch.tensors()} == {device.type}
        expected = [*x_dict.values(), *instances.tensors(), y[step.roots]]
        assert_close(batch.tensors(), expected, check_device=False)


def test_a_batch_takes_its_instances_along(data, device):
    batch = MetaPathLoader(data, enumerate_metapaths(data, "author", 2))([1, 2])
    expected = batch.instances.tensors()
    moved = batch.to(device).instances.tensors()
    assert {x.device.type for x in moved} == {device.type}
    assert_close(moved, expected, check_device=False)
