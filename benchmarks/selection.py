"""Tests whether `fit` finds a planted metapath, and finds none where there is none."""

import argparse
import time
from itertools import pairwise

import numpy as np
import torch
from torch_geometric.data import HeteroData

from benchmarks.graphs import TARGETS, apply_split, load_real
from benchmarks.memory import in_new_process, peak
from benchmarks.planting import graph_with_twins, plant
from benchmarks.timing import describe_machine, print_header, print_row
from pyg_metapath import MetaPath, Ranking, enumerate_metapaths, fit, graph

_LEAST_LABELS = 700


def twins(trials: int) -> None:
    print_header("Seed", "Features", "Planted", "Candidates", "Rank", "Important")
    first = 0
    for seed in range(trials):
        data, planted = graph_with_twins(seed)
        plant(data, planted, seed, features=seed % 2 == 0, by_walk=seed % 4 < 2)
        ranking = fit(data, "a", progress=False).ranking
        first += (rank := _rank(ranking, planted)) == 1
        important = sum(entry.important for entry in ranking)
        print_row(seed, seed % 2 == 0, planted, len(ranking), rank, important)
    print(f"\nThe planted path ranks first in {first} of {trials}.")


def shuffled(trials: int) -> None:
    print_header("Labels shuffled on", "Fits", "Important paths", "Largest importance")
    for name in ("twins", "dblp_gtn", "imdb_gtn"):
        entries = Ranking()
        for seed in range(trials):
            if name == "twins":
                (data, planted), target = graph_with_twins(seed), "a"
                plant(data, planted, seed, features=seed % 2 == 0)
            else:
                data, target = load_real(name), TARGETS[name]
            y = data[target].y
            data[target].y = y[np.random.default_rng(seed + 1).permutation(len(y))]
            if name != "twins":
                apply_split(data, target, seed)
            entries += fit(data, target, progress=False).ranking
        largest = max(entry.importance for entry in entries)
        print_row(name, trials, sum(e.important for e in entries), f"{largest:.3f}")


def hetionet(trials: int) -> None:
    print_header(
        "Planted, from compound", "Candidates", "Rank", "First", "Seconds", "GiB"
    )
    for seed in range(trials):
        print_row(*in_new_process(_search_hetionet, seed))


def _search_hetionet(seed: int) -> tuple[object, ...]:
    data = load_real("hetionet_partial")
    planted = _plant_at_random(data, 3 + seed % 2, seed)
    start = time.perf_counter()
    ranking = fit(data, "compound", max_hops=4, progress=False).ranking
    seconds, best = time.perf_counter() - start, ranking[0].metapath
    kind = "another"
    if best in planted.prefixes():
        kind = "itself" if best == planted else f"its first {len(best)} hops"
    return (
        str(planted).removeprefix("compound "),
        len(ranking),
        _rank(ranking, planted),
        kind,
        f"{seconds:.0f}",
        f"{peak() / 2**30:.1f}",
    )


def _plant_at_random(data: HeteroData, hops: int, seed: int) -> MetaPath:
    """Passes over paths that few compounds have, and those that walk a relation
    straight back: the planting counts returns to a node, and `fit` does not."""
    paths = [p for p in enumerate_metapaths(data, "compound", hops) if len(p) == hops]
    for i in torch.randperm(len(paths), generator=torch.Generator().manual_seed(seed)):
        if not any(
            graph.are_mirrors(data, *pair) or graph.are_namesakes(*pair)
            for pair in pairwise(paths[i].edge_types)
        ):
            plant(data, paths[i], seed, features=True, by_walk=seed % 4 < 2)
            if (data["compound"].y >= 0).sum() >= _LEAST_LABELS:
                return paths[i]
    raise SystemExit("No path reaches enough compounds")


def _rank(ranking: Ranking, path: MetaPath) -> int | None:
    return {e.metapath: rank for rank, e in enumerate(ranking, start=1)}.get(path)


def main() -> None:
    parts = {
        "twins": (twins, 20),
        "shuffled": (shuffled, 20),
        "hetionet": (hetionet, 12),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--trials", type=int)
    args = parser.parse_args()
    print(describe_machine())
    for name in args.parts:
        run, trials = parts[name]
        run(args.trials or trials)


if __name__ == "__main__":
    main()
