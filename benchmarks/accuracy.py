"""Scores `fit` with no settings on real graphs, beside tuned baselines."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.baselines.tuning import ALTERNATIVES, tune
from benchmarks.graphs import TARGETS
from benchmarks.runs import Runner, score, summarise
from benchmarks.timing import describe_machine, print_header, print_row

_GRAPHS = "dblp_gtn acm_gtn imdb_gtn yelp_hahe dblp_magnn imdb_magnn"
_GIVEN = {
    "metapaths": [
        "author-paper",
        "author-paper-author",
        "author-paper-conference",
        "author-paper-author-paper",
        "author-paper-conference-paper",
    ],
    "num_neighbors": 10,
}


def time_defaults(graphs: list[str], splits: int) -> dict[str, str]:
    """Runs one fit at a time on all cores, and returns the Macro-F1 of each graph."""
    print_header(
        "Graph", "Macro-F1", "Micro-F1", "Seconds", "Longest", "Paths in model"
    )
    jobs: dict[str, dict[str, Any]] = {graph: {"graph": graph} for graph in graphs}
    if "dblp_gtn" in graphs:
        jobs["dblp_gtn, five paths and λ = 10 given"] = {"graph": "dblp_gtn", **_GIVEN}
    macro = {}
    for name, job in jobs.items():
        fits = [score(split=split, share=0.2, **job) for split in range(splits)]
        macro[name], micro = (
            summarise(f[k] for f in fits) for k in ("macro_f1", "micro_f1")
        )
        seconds = [f["seconds"] for f in fits]
        used = mean(sum(share > 0 for share in f["attention"].values()) for f in fits)
        times = f"{mean(seconds):.1f}", f"{max(seconds):.1f}"
        print_row(name, macro[name], micro, *times, f"{used:.1f}")
    return macro


def compare(
    runner: Runner, ours: dict[str, str], graphs: list[str], splits: int
) -> None:
    pairs = [(graph, model) for graph in graphs for model in ALTERNATIVES]
    with ThreadPoolExecutor(len(pairs)) as waiting:  # So that the runner stays busy.
        tuned = [*waiting.map(lambda pair: tune(runner, *pair), pairs)]
    runs = {
        (graph, model): runner.start(graph, splits, model=model, **settings)
        for (graph, model), settings in zip(pairs, tuned, strict=True)
    }
    for kind in ("macro", "micro"):
        print_header(
            f"{kind.title()}-F1", *["`fit`"] * (kind == "macro"), *ALTERNATIVES
        )
        for graph in graphs:
            scores = (getattr(runs[graph, model], kind) for model in ALTERNATIVES)
            print_row(graph, *[ours[graph]] * (kind == "macro"), *scores)
    print_header("Graph", "Baseline", "Chosen beyond its defaults", "Seconds, one core")
    for pair, settings in zip(pairs, tuned, strict=True):
        print_row(*pair, settings, f"{mean(runs[pair]['seconds']):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=TARGETS, default=_GRAPHS.split())
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--no-baselines", action="store_true")
    parser.add_argument(
        "--out",
        type=Path,
        default="build/accuracy",
        help="keeps the baselines' finished fits, so that a stopped run can go on",
    )
    args = parser.parse_args()

    print(describe_machine())
    ours = time_defaults(args.graphs, args.splits)
    if not args.no_baselines:
        with Runner(args.out, None) as runner:
            compare(runner, ours, args.graphs, args.splits)


if __name__ == "__main__":
    main()
