"""What each command does."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

import pyg_metapath
from pyg_metapath import FitResult, MetaPathSampler, enumerate_metapaths, load
from pyg_metapath.cli.graphs import labelled_type, open_graph
from pyg_metapath.datasets import planted_graph
from pyg_metapath.enumeration import check_reaches_any
from pyg_metapath.files import check_writable, replacing, save_object
from pyg_metapath.ranking import align
from pyg_metapath.task import decide

_OUTPUTS = "model.safetensors", "predictions.csv", "embeddings.npy", "report.html"
_FIT_OPTIONS = (
    "model metapaths max_hops num_neighbors seed preset device top_k search_seconds"
)


def demo(args: Namespace) -> None:
    files = [args.out / name for name in ("graph.pt", *_OUTPUTS)] if args.out else []
    _claim(files, args.overwrite)
    data, planted = planted_graph()
    print(f"A random graph of {data.num_nodes:,} nodes and {data.num_edges:,} edges.")
    print(f"Each author's class follows from one path: {planted}")
    print("'fit' is told nothing but the labels, and has to find it.\n", flush=True)

    result = pyg_metapath.fit(data, "author", progress=sys.stderr.isatty())

    rank = [entry.metapath for entry in result.ranking].index(planted) + 1
    print(f"{result}\n\n{result.explain(int(result.split.test[0]))}\n")
    print(f"The planted path ranks {rank} of {len(result.ranking)}.")
    if files:
        save_object(data, files[0])
        _write_outputs(result, args.out)


def paths(args: Namespace) -> None:
    data = open_graph(args.graph, args.root)
    target = args.target or labelled_type(data)
    found = enumerate_metapaths(data, target, args.max_hops, max_paths=args.max_paths)
    check_reaches_any(found, target)
    sampler = MetaPathSampler(data, found, args.num_neighbors)
    num_roots, estimates = sampler.num_nodes[target], sampler.estimate()
    rows = [["per node", "instances", "MiB", "metapath"]]
    for path, (count, size, _) in estimates.items():
        per_node = count / max(num_roots, 1)
        rows.append(
            [f"{per_node:,.1f}", f"{count:,}", f"{size / 2**20:,.1f}", str(path)]
        )
    total = sum(estimate.packed_bytes for estimate in estimates.values()) / 2**20
    print(align(rows, num_text_columns=1))
    print(
        f"Paths: {len(found):,}. Sampling {num_roots:,} nodes takes {total:,.1f} MiB."
    )


def fit(args: Namespace) -> None:
    _claim([args.out / name for name in _OUTPUTS], args.overwrite)
    data = open_graph(args.graph, args.root)
    given = {name: getattr(args, name) for name in _FIT_OPTIONS.split()}
    settings = {name: value for name, value in given.items() if value is not None}
    target = args.target or labelled_type(data)
    result = pyg_metapath.fit(data, target, progress=sys.stderr.isatty(), **settings)
    _write_outputs(result, args.out)
    print(result)


def predict(args: Namespace) -> None:
    _claim([args.out] if args.out else [], args.overwrite)
    result = load(args.model, open_graph(args.graph, args.root), device=args.device)
    if args.out:
        _write_predictions(result, args.nodes, args.out)
    else:
        _print_predictions(result, args.nodes, sys.stdout)


def _claim(files: Iterable[Path], overwrite: bool) -> None:
    """Fails before the work, and not after it."""
    for file in files:
        if file.is_file() and not overwrite:
            raise FileExistsError(f"'{file}' exists; --overwrite replaces it")
        check_writable(file)


def _write_outputs(result: FitResult, folder: Path) -> None:
    model, predictions, embeddings, report = (folder / name for name in _OUTPUTS)
    result.save(model)
    _write_predictions(result, None, predictions)
    with replacing(embeddings) as partial:
        np.save(partial, result.embed().numpy())
    result.report(report)
    print(f"Wrote {', '.join(_OUTPUTS)} to {folder}", file=sys.stderr)


def _write_predictions(result: FitResult, nodes: list[int] | None, path: Path) -> None:
    with replacing(path) as partial, partial.open("w", newline="") as file:
        _print_predictions(result, nodes, file)


def _print_predictions(
    result: FitResult, nodes: list[int] | None, file: TextIO
) -> None:
    from pandas import DataFrame, concat  # Slow to import.

    proba = result.predict_proba(nodes)
    decided = DataFrame(decide(proba, result.multi_label).numpy(), nodes)
    if result.multi_label:
        decided = decided.add_prefix("label_")
    else:
        decided.columns = ["class"]
    table = concat([decided, DataFrame(proba.numpy(), nodes).add_prefix("p_")], axis=1)
    table.to_csv(file, index_label="node", float_format="%.6f")
