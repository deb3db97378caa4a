"""Times `fit` against textbook steps, and what else users wait for."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import torch
from torch_geometric.data import HeteroData

from benchmarks.graphs import PAPER_SETTINGS, TARGETS, apply_split, load_real
from benchmarks.textbook import TextbookConv
from benchmarks.timing import compare, describe_machine, print_header, print_row
from pyg_metapath import MetaPathLoader, enumerate_metapaths, fit
from pyg_metapath.datasets import mag_shaped, planted_graph
from pyg_metapath.nn import GraphMSE

_STEPS, _TIMED_STEPS, _BATCH_SIZE = 500, 20, 128


def textbook_steps(data: HeteroData) -> Callable[[int], None]:
    """The batches are ready, and nothing is validated."""
    paths, nodes = enumerate_metapaths(data, "author", 3), data["author"].train_mask
    model = GraphMSE.from_data(data, paths, 4)
    model.conv = TextbookConv(model.conv)  # type: ignore[assignment]
    optimizer = torch.optim.Adam(
        model.parameters(), 0.01, weight_decay=5e-4, fused=True
    )
    loader = MetaPathLoader(
        data, paths, 10, nodes, _BATCH_SIZE, True, drop_last=True, revisit=True
    )
    batches = [*islice(chain.from_iterable(repeat(loader)), _TIMED_STEPS)]

    def run(_: int) -> None:
        for batch in batches:
            y = batch["author"].y[:_BATCH_SIZE]
            model.loss(batch.x_dict, batch.instances, y).backward()
            optimizer.step()
            optimizer.zero_grad()

    return run


def against_textbook() -> None:
    data = load_real("dblp_gtn")
    apply_split(data, "author", 0)
    run = partial(fit, data, "author", progress=False, **PAPER_SETTINGS["dblp_gtn"])
    rivals: dict[str, Callable[[int], object]] = {
        "textbook": textbook_steps(data),
        "paper": lambda _: run(preset="paper"),
        "default": lambda _: run(),
    }
    times = compare(rivals, rounds=3, calls=1)
    textbook = times.pop("textbook").median * _STEPS / _TIMED_STEPS
    print_header("dblp_gtn, 3 hops, λ = 10", "Seconds", "Gain")
    print_row(f"{_STEPS} textbook steps", f"{textbook / 1e3:.1f}", "")
    for preset, own in times.items():
        print_row(
            f"`fit`, {preset}",
            f"{own.median / 1e3:.2f}",
            f"{textbook / own.median:.1f}x",
        )


def across_sizes() -> None:
    graphs: dict[str, tuple[Callable[[], HeteroData], str]] = {
        "planted, 200 authors": (lambda: planted_graph(200)[0], "author"),
        "planted, 2,000": (lambda: planted_graph(2000)[0], "author"),
        **{
            name: (partial(load_real, name), TARGETS[name])
            for name in ("movielens_100k", "imdb_multilabel")
        },
        "MAG-shaped, 3,000 labels": (_sparsely_labelled_mag, "paper"),
    }
    print_header("Graph", "Roots", "`fit`, s", "`predict` for all, s", "For one, ms")
    for name, (make, target) in graphs.items():
        data = make()
        result, fitting = _timed(partial(fit, data, target, progress=False))
        predicting = _timed(result.predict)[1]
        one = compare({"": lambda i, r=result: r.predict([i])}, 3, 5)[""]
        print_row(
            name,
            f"{data[target].num_nodes:,}",
            f"{fitting:.1f}",
            f"{predicting:.2f}",
            f"{one.median:.1f}",
        )


def _sparsely_labelled_mag() -> HeteroData:
    data = mag_shaped(num_features=128)
    data["paper"].y[3000:] = -1
    return data


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def importing() -> None:
    def rival(module: str) -> Callable[[int], object]:
        return lambda _: subprocess.run(
            [sys.executable, "-c", f"import {module}"], check=True
        )

    modules = "torch_geometric", "pyg_metapath"
    print_header(*(f"`import {module}`, ms" for module in modules))
    times = compare({module: rival(module) for module in modules}, rounds=3, calls=1)
    print_row(*(f"{own.median:,.0f}" for own in times.values()))


def main() -> None:
    parts = {"textbook": against_textbook, "sizes": across_sizes, "import": importing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    print(describe_machine())
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
