"""Times HAHE: a step on Yelp, 100 steps on a large graph, and `fit` on a dense path.

Run one case at a time, since the peak memory is that of the whole process.
"""

import argparse
import time
from collections.abc import Callable
from itertools import chain, repeat
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import HeteroData

from benchmarks.dense_hahe import DenseHAHE
from benchmarks.graphs import load_real
from benchmarks.memory import peak
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPath, MetaPathLoader, fit
from pyg_metapath.datasets import mag_shaped
from pyg_metapath.nn import HAHE

_BATCH_SIZE = 512
_YELP_PATHS = [f"business-review-{t}-review-business" for t in ("user", "keyword")]


def _stepper(model: Module, loss: Callable[[], Tensor]) -> Callable[[int], None]:
    optimizer = torch.optim.Adam(model.parameters(), 5e-4, fused=True)

    def step(_: int) -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def _our_stepper(
    data: HeteroData, paths: list[MetaPath], structure: Literal["ends", "middles"]
) -> Callable[[int], None]:
    """A step of the paper's model as a user writes it: load, sample, learn."""
    target = paths[0].node_types[0]
    model = HAHE.from_data(
        data,
        paths,
        out_channels=int(data[target].y.max()) + 1,
        structure=structure,
        node_features=False,
        preferences="table",
    )
    loader = MetaPathLoader(
        data,
        paths,
        batch_size=_BATCH_SIZE,
        shuffle=True,
        drop_last=True,
        distinct_ends=True,
    )
    batches = chain.from_iterable(repeat(loader))

    def loss() -> Tensor:
        batch = next(batches)
        return model.loss(batch.x_dict, batch.instances, batch[target].y[:_BATCH_SIZE])

    return _stepper(model, loss)


def yelp() -> None:
    data = load_real("yelp_hahe")
    paths, y = [MetaPath.parse(p, data) for p in _YELP_PATHS], data["business"].y
    dense = DenseHAHE(data, paths, num_classes=3)

    def dense_loss() -> Tensor:
        roots = torch.randperm(len(y))[:_BATCH_SIZE]
        return F.cross_entropy(dense(roots), y[roots])

    rivals = {
        "dense": _stepper(dense, dense_loss),
        "ours": _our_stepper(data, paths, "ends"),
    }
    print_header("Threads", "Sets and dense masks, ms", "Ours, ms", "Gain")
    for threads in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(threads)
        times = compare(rivals, calls=5)
        gain = times["dense"].median / times["ours"].median
        print_row(threads, *times.values(), f"{gain:.1f}x")


def mag(structure: Literal["ends", "middles"]) -> None:
    data = mag_shaped(num_features=128)
    data["paper"].y = torch.randint(349, (data["paper"].num_nodes,))
    paths = [MetaPath.parse(f"paper-{t}-paper", data) for t in ("author", "field")]
    start = time.perf_counter()
    step = _our_stepper(data, paths, structure)
    ready = time.perf_counter()
    for i in range(100):
        step(i)
    print_header("Set-up, s", "100 steps, s", "Peak GiB")
    print_row(f"{ready - start:.0f}", f"{time.perf_counter() - ready:.0f}", _peak_gib())


def tagged_items(num_items: int = 150_000, num_labelled: int = 3000) -> HeteroData:
    """Each item has three of 200 tags, mostly of its class, and one of two hub tags
    or both. So item-tag-item joins about four pairs in five."""
    y, items = torch.randint(4, (num_items,)), torch.arange(num_items)
    noisy = torch.where(
        torch.rand(3, num_items) < 0.8, y, torch.randint(4, (3, num_items))
    )
    tags = 50 * noisy + torch.randint(50, (3, num_items))
    tags = torch.cat([tags, 200 + torch.randint(2, (2, num_items))])
    data = HeteroData(item={"num_nodes": num_items}, tag={"num_nodes": 202})
    data["item", "has", "tag"].edge_index = torch.stack(
        [items.repeat(5), tags.view(-1)]
    )
    data["item"].y = y
    data["item"].train_mask = items < num_labelled
    return data


def dense_path(structure: Literal["ends", "middles"]) -> None:
    data, start = tagged_items(), time.perf_counter()
    result = fit(data, "item", model="hahe", structure=structure, progress=False)
    fitted = time.perf_counter()
    right = (result.predict() == data["item"].y)[~data["item"].train_mask]
    print_header("`fit`, s", "`predict`, s", "Accuracy, %", "Peak GiB")
    seconds = (f"{s:.0f}" for s in (fitted - start, time.perf_counter() - fitted))
    print_row(*seconds, f"{100 * right.float().mean():.1f}", _peak_gib())


def _peak_gib() -> str:
    return f"{peak() / 2**30:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["yelp", "mag", "dense-path"])
    parser.add_argument("--structure", choices=["ends", "middles"], default="middles")
    args = parser.parse_args()

    print(describe_machine())
    torch.manual_seed(0)
    if args.case == "yelp":
        yelp()
    else:
        {"mag": mag, "dense-path": dense_path}[args.case](args.structure)


if __name__ == "__main__":
    main()
