"""The `pyg-metapath` command."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from pyg_metapath import _C
from pyg_metapath.cli import commands
from pyg_metapath.train.choice import RECIPES

_PROGRAM = "pyg-metapath"
_REFUSALS = ValueError, TypeError, LookupError, MemoryError, OSError


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see --help\n")


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        getattr(commands, args.command)(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except _REFUSALS as error:
        print(f"{_PROGRAM}: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    return 0


def _parser() -> ArgumentParser:
    parser = _Parser(prog=_PROGRAM, description="Finds the meta-paths that matter.")
    build = "with OpenMP" if _C.HAS_OPENMP else "without OpenMP: one thread"
    about = f"{version('pyg-metapath')} ({build})"
    parser.add_argument("--version", action="version", version=about)
    add = parser.add_subparsers(dest="command", required=True).add_parser
    demo = add("demo", help="find a planted path in a generated graph")
    paths = add("paths", help="list the candidate paths, with what they cost")
    fit = add("fit", help="write a model, predictions, embeddings and a report")
    predict = add("predict", help="classify nodes with a saved model")

    predict.add_argument("model", type=Path, help="the model.safetensors of 'fit'")
    for command in (paths, fit, predict):
        command.add_argument(
            "graph",
            help="a file from torch.save(hetero_data, path), or a PyG data set such as "
            "DBLP or HGBDataset:ACM",
        )
        command.add_argument(
            "--root", type=Path, default="data", help="where PyG keeps data sets (data)"
        )
    for command in (paths, fit):
        command.add_argument("--target", help="the node type (the one with labels)")
    for command in (fit, predict):
        command.add_argument("--device", default="auto", help="cpu, cuda or auto")

    demo.add_argument("--out", type=Path, help="a folder for the graph and the results")
    paths.add_argument("--max-hops", type=int, default=2, help="the longest path (2)")
    paths.add_argument("--num-neighbors", type=int, default=10, help="λ, or -1 (10)")
    paths.add_argument(
        "--max-paths", type=int, default=10_000, help="refuse more (10000)"
    )
    fit.add_argument("--out", type=Path, required=True, help="a folder for the results")
    fit.add_argument("--model", choices=RECIPES)
    fit.add_argument("--preset", choices=["paper"], help="the published method")
    fit.add_argument(
        "--metapath",
        action="append",
        dest="metapaths",
        metavar="PATH",
        help="such as author-paper-author; may be repeated",
    )
    fit.add_argument("--max-hops", type=int, help="the longest path to search")
    fit.add_argument("--num-neighbors", type=int, help="λ, or -1 for all")
    fit.add_argument("--top-k", type=int, help="keep only this many paths")
    fit.add_argument("--search-seconds", type=float, help="the time for the search")
    fit.add_argument("--seed", type=int)
    predict.add_argument("--nodes", type=int, nargs="+", help="their ids (all)")
    predict.add_argument("--out", type=Path, help="a CSV file (standard output)")
    for command in (demo, fit, predict):
        command.add_argument("--overwrite", action="store_true", help="replace files")
    return parser
