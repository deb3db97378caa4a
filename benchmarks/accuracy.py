"""Scores `fit` on real graphs, with no setting but the model."""

import argparse
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.graphs import TARGETS
from benchmarks.runs import Runner
from benchmarks.timing import describe_machine, print_header, print_row

# The hops, λ and encoder that GraphMSE's authors chose.
PAPER_SETTINGS: dict[str, dict[str, Any]] = {
    "acm_gtn": {"max_hops": 1, "num_neighbors": 8},
    "dblp_gtn": {"max_hops": 3, "num_neighbors": 10},
    "imdb_gtn": {"max_hops": 2, "num_neighbors": 5, "hidden_channels": 256},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=TARGETS, default=PAPER_SETTINGS)
    parser.add_argument("--model", choices=["graphmse", "hahe"], default="graphmse")
    parser.add_argument(
        "--preset", choices=["paper"], help="adds the authors' settings"
    )
    parser.add_argument("--splits", type=int, default=10)
    args = parser.parse_args()

    print(describe_machine())
    print_header("Graph", "Macro-F1", "Micro-F1", "Seconds per fit, one core")
    tuned = PAPER_SETTINGS if (args.model, args.preset) == ("graphmse", "paper") else {}
    with TemporaryDirectory() as folder, Runner(Path(folder), None) as runner:
        for graph in args.graphs:
            settings = {
                "model": args.model,
                "preset": args.preset,
                **tuned.get(graph, {}),
            }
            scores = runner.start(graph, args.splits, **settings)
            print_row(
                graph, scores.macro, scores.micro, f"{mean(scores['seconds']):.1f}"
            )


if __name__ == "__main__":
    main()
