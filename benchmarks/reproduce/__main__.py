"""Repeats the tables and figures of the GraphMSE and HAHE papers."""

import argparse
from pathlib import Path

from benchmarks.reproduce import graphmse, hahe
from benchmarks.reproduce.time_to_best import table_7
from benchmarks.runs import Runner
from benchmarks.timing import describe_machine

# Each starts its fits, yields, and then reports. The timed one goes last.
EXPERIMENTS = {
    "graphmse-table-2": graphmse.table_2,
    "graphmse-table-3": graphmse.table_3,
    "hahe-table-2": hahe.table_2,
    "hahe-other-graphs": hahe.other_graphs,
    "graphmse-table-4": graphmse.table_4,
    "graphmse-tables-5-6": graphmse.tables_5_and_6,
    "hahe-figure-4": hahe.figure_4,
    "graphmse-figure-3": graphmse.figure_3,
    "graphmse-figure-4": graphmse.figure_4,
    "hahe-figures-2-3": hahe.figures_2_and_3,
    "graphmse-table-7": table_7,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--splits", type=int, help="replaces each experiment's number")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("build/reproduction"),
        help="takes the figures, and the finished fits, which a later run reuses",
    )
    args = parser.parse_args()

    print(describe_machine())
    with Runner(args.out, args.splits) as runner:
        started = {n: run(runner) for n, run in EXPERIMENTS.items() if n in args.only}
        for experiment in started.values():
            next(experiment)
        for name, experiment in started.items():
            print(f"\n## {name}")
            next(experiment, None)


if __name__ == "__main__":
    main()
