"""Times the sampler beside its peers, and writes JSON, tables and plots."""

import argparse
import json
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from benchmarks.samplers import plots, tables
from benchmarks.samplers.floor import write_bandwidth
from benchmarks.samplers.lineup import LINEUP, OURS, interpreter
from benchmarks.samplers.suites import GRID_PATHS, run_suite, suites
from benchmarks.timing import describe_machine


def parse_arguments(words: list[str] | None) -> argparse.Namespace:
    parts, others = ["grid", "threads", "skew", "size"], [*LINEUP][1:]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=parts, default=parts)
    add(
        "--rivals",
        nargs="+",
        choices=others,
        default=others,
        metavar="NAME",
        help=str(others),
    )
    add("--graphs", nargs="+", default=[*GRID_PATHS], help="or files from torch.save")
    add("--path", help="such as author-paper-author; the grid takes its prefixes")
    add("--hops", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    add("--bounds", nargs="+", type=int, default=[2, 10, 50], help="values of λ")
    add("--batch-sizes", nargs="+", type=int, default=[1, 64, 1024, 65_536])
    add("--threads", nargs="+", type=int, default=[1, 2], help="for the grid")
    add("--cores", type=int, default=len(os.sched_getaffinity(0)), help="for the sweep")
    add("--environments", type=Path, default="build/peers")
    add("--out", type=Path, default="build/samplers")
    args = parser.parse_args(words)
    if args.path is None and not set(args.graphs) <= GRID_PATHS.keys():
        parser.error("a graph of your own needs --path")
    if not any(LINEUP[name].is_peer for name in args.rivals):
        parser.error("--rivals needs a peer that yields the padded tensor")
    return args


def main(words: list[str] | None = None) -> None:
    args = parse_arguments(words)
    args.out.mkdir(parents=True, exist_ok=True)
    pythons = {
        name: interpreter(LINEUP[name].environment, args.environments)
        for name in [OURS, *args.rivals]
    }
    run: dict[str, Any] = {"machine": describe_machine(), "bandwidth": {}, "suites": []}
    for suite in suites(args):
        print(f"{suite.part}: {suite.graph}, {suite.path}", flush=True)
        for threads in {case.threads for case in suite.cases}:
            if str(threads) not in run["bandwidth"]:
                run["bandwidth"][str(threads)] = write_bandwidth(threads)
        run["suites"].append(run_suite(suite, pythons))
        (args.out / "results.json").write_text(json.dumps(run, indent=1))

    results = [*tables.results_of(run)]
    with (
        (args.out / "tables.md").open("w", encoding="utf-8") as file,
        redirect_stdout(file),
    ):
        print(run["machine"])
        tables.print_summary(run, results)
        tables.print_cases(results)
    plots.draw(results, args.out)
    tables.print_summary(run, results)
    print(f"\n{args.out} has every case, and the plots.")


if __name__ == "__main__":
    main()
