"""Scores `fit` on real graphs, with the paper's settings and with none."""

import argparse
import time
from statistics import mean, stdev
from typing import Any

from benchmarks.graphs import apply_split, load_real
from benchmarks.timing import describe_machine, print_header, print_row
from pyg_metapath import fit

TARGETS = {
    "dblp_gtn": "author",
    "acm_gtn": "paper",
    "imdb_gtn": "movie",
    "dblp_magnn": "author",
    "imdb_magnn": "movie",
    "yelp_hahe": "business",
}
# The hops, λ and encoder that GraphMSE's authors chose.
PAPER_SETTINGS: dict[str, dict[str, Any]] = {
    "dblp_gtn": {"max_hops": 3, "num_neighbors": 10},
    "acm_gtn": {"max_hops": 1, "num_neighbors": 8},
    "imdb_gtn": {"max_hops": 2, "num_neighbors": 5, "hidden_channels": 256},
}


def run(name: str, preset: str, num_splits: int) -> None:
    data, target = load_real(name), TARGETS[name]
    settings = {"preset": preset, **PAPER_SETTINGS[name]} if preset == "paper" else {}
    scores, start = [], time.perf_counter()
    for split in range(num_splits):
        apply_split(data, target, split)
        scores.append(fit(data, target, progress=False, **settings).scores["test"])
    seconds = (time.perf_counter() - start) / num_splits
    percent = ([100 * s[key] for s in scores] for key in ("macro_f1", "micro_f1"))
    cells = (f"{mean(values):.2f} ± {stdev(values):.2f}" for values in percent)
    print_row(name, preset, *cells, f"{seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=TARGETS, default=list(TARGETS))
    presets = ["paper", "default"]
    parser.add_argument("--presets", nargs="+", choices=presets, default=presets)
    parser.add_argument("--splits", type=int, default=10)
    args = parser.parse_args()

    print(describe_machine())
    print_header("Graph", "Preset", "Macro-F1", "Micro-F1", "Seconds per fit")
    for name in args.graphs:
        for preset in args.presets:
            if preset != "paper" or name in PAPER_SETTINGS:
                run(name, preset, args.splits)


if __name__ == "__main__":
    main()
