"""Runs many fits under the accuracy protocol, each on one core."""

import hashlib
import json
import time
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, stdev
from typing import Any, Self

import torch

from benchmarks.baselines.tuning import ALTERNATIVES, score_baseline
from benchmarks.graphs import TARGETS, apply_split, load_real
from pyg_metapath import MetaPath, fit


class Scores:
    """The fits of one configuration on several splits. Reading waits for them."""

    def __init__(self, futures: list[Future[dict[str, Any]]]) -> None:
        self._futures = futures

    def __getitem__(self, key: str) -> list[Any]:
        return [future.result()[key] for future in self._futures]

    def __len__(self) -> int:
        return len(self._futures)

    @property
    def macro(self) -> str:
        return summarise(self["macro_f1"])

    @property
    def micro(self) -> str:
        return summarise(self["micro_f1"])


class Runner:
    """Starts fits in the background, as many at once as torch has threads.

    Args:
        folder: Keeps each finished fit, so that a later run need not repeat it.
        num_splits: If given, replaces the number that each configuration asks for.
    """

    def __init__(self, folder: Path, num_splits: int | None) -> None:
        (folder / "fits").mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.num_splits = num_splits
        self._pool = ProcessPoolExecutor(
            torch.get_num_threads(), get_context("spawn"), torch.set_num_threads, (1,)
        )
        self._started: dict[str, Future[dict[str, Any]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def start(self, graph: str, num_splits: int, **options: Any) -> Scores:
        """`options` are those of `score`."""
        futures = []
        for split in range(self.num_splits or num_splits):
            job = {"graph": graph, "split": split, "share": 0.2, **options}
            key = hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()
            if key not in self._started:
                file = self.folder / "fits" / f"{key[:16]}.json"
                self._started[key] = self._pool.submit(_score_once, file, job)
            futures.append(self._started[key])
        return Scores(futures)


def score(
    graph: str, split: int, share: float, shuffled: bool = False, **settings: Any
) -> dict[str, Any]:
    """Returns the test scores and the attention of one fit, in percent.

    Args:
        share: How many of the labelled nodes train.
        shuffled: Whether to give each type its own order of features.
    """
    data, target = load_real(graph), TARGETS[graph]
    apply_split(data, target, split, share)
    if shuffled:
        generator = torch.Generator().manual_seed(split)
        for node_type, x in data.x_dict.items():
            data[node_type].x = x[:, torch.randperm(x.size(1), generator=generator)]
    start = time.perf_counter()
    attention = {}
    if settings.get("model") in ALTERNATIVES:
        scores = score_baseline(data, target, **settings)
    else:
        result = fit(data, target, progress=False, **settings)
        scores = result.scores
        attention = {initials(e.metapath): 100 * e.attention for e in result.ranking}
    return {
        "seconds": time.perf_counter() - start,
        "attention": attention,
        "val_macro_f1": 100 * scores["val"]["macro_f1"],
        **{name: 100 * value for name, value in scores["test"].items()},
    }


def _score_once(file: Path, job: dict[str, Any]) -> dict[str, Any]:
    if not file.exists():
        file.write_text(json.dumps(job | score(**job)))
    return json.loads(file.read_text())


def initials(path: MetaPath) -> str:
    return "".join(node_type[0].upper() for node_type in path.node_types)


def summarise(values: Iterable[float]) -> str:
    values = list(values)
    return f"{mean(values):.2f} ± {stdev(values) if len(values) > 1 else 0:.2f}"
