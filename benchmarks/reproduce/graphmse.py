"""The experiments of the GraphMSE paper. Quoted figures are from its tables."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from benchmarks.graphs import PAPER_SETTINGS, apply_split, load_real
from benchmarks.reproduce import plots
from benchmarks.runs import Runner, Scores, initials, summarise
from benchmarks.timing import print_header, print_row
from pyg_metapath import MetaPathSampler, fit
from pyg_metapath.nn import GraphMSE

_SCORES = "Splits", "Macro-F1", "Paper", "Micro-F1", "Paper"
_Quoted = tuple[float, float, float, float]  # Macro-F1, ±, Micro-F1, ±.

_TABLE_2: dict[tuple[str, int], _Quoted] = {
    ("acm_gtn", 20): (92.97, 0.38, 93.01, 0.38),
    ("acm_gtn", 40): (93.65, 0.16, 93.62, 0.15),
    ("acm_gtn", 60): (93.36, 0.31, 93.35, 0.31),
    ("acm_gtn", 80): (93.92, 0.33, 93.84, 0.33),
    ("dblp_gtn", 20): (94.03, 0.22, 94.41, 0.22),
    ("dblp_gtn", 40): (94.31, 0.16, 94.64, 0.16),
    ("dblp_gtn", 60): (94.55, 0.33, 94.86, 0.30),
    ("dblp_gtn", 80): (94.60, 0.21, 94.99, 0.21),
    ("imdb_gtn", 20): (57.78, 1.90, 62.63, 0.64),
    ("imdb_gtn", 40): (63.47, 0.89, 66.97, 0.82),
    ("imdb_gtn", 60): (65.39, 1.13, 68.24, 1.22),
    ("imdb_gtn", 80): (67.48, 1.67, 70.58, 1.16),
}
_TABLE_3 = {
    "acm_gtn": (92.58, 0.50, 92.54, 0.49),
    "dblp_gtn": (94.08, 0.14, 94.44, 0.13),
    "imdb_gtn": (57.60, 2.13, 62.37, 1.03),
}
# The hops that the paths are chosen from, the paper's choice and its scores.
_TABLE_4 = {
    "acm_gtn": (2, ["PA", "PS"], (91.49, 1.38, 91.43, 1.40)),
    "dblp_gtn": (3, ["AP", "APA", "APC"], (94.06, 0.32, 94.44, 0.29)),
    "imdb_gtn": (3, ["MD", "MAMA", "MDM"], (59.31, 2.88, 63.48, 1.84)),
}
_TABLE_5: dict[str, tuple[dict[str, Any], _Quoted]] = {
    "GraphMSE": ({}, (58.46, 2.56, 62.59, 1.98)),
    "MEAN": ({"aggr": "mean"}, (48.46, 2.69, 53.70, 0.74)),
    "xAlign": ({"align": False}, (56.93, 2.11, 60.84, 1.76)),
    "xIN": ({"intermediate": False}, (52.30, 2.69, 58.75, 1.20)),
}
_TABLE_6 = {
    "MD": ("19.33 ± 4.72", "5.86 ± 14.47"),
    "MAMA": ("17.51 ± 4.59", "22.94 ± 24.17"),
    "MDM": ("13.26 ± 1.83", "0.68 ± 1.83"),
    "MDMA": ("13.19 ± 1.55", "33.46 ± 23.55"),
    "MA": ("11.93 ± 1.63", "6.63 ± 15.58"),
    "MAMD": ("10.10 ± 1.11", "6.32 ± 15.55"),
    "MAM": ("9.69 ± 0.85", "1.06 ± 2.48"),
    "MDMD": ("4.98 ± 9.79", "23.04 ± 24.26"),
}


def _settings(graph: str, **changes: Any) -> dict[str, Any]:
    return {"preset": "paper", **PAPER_SETTINGS[graph], **changes}


def _start(runner: Runner, graph: str, num_splits: int, **changes: Any) -> Scores:
    return runner.start(graph, num_splits, **_settings(graph, **changes))


def _beside(ours: Scores, quoted: _Quoted) -> tuple[object, ...]:
    macro, micro = ("{:.2f} ± {:.2f}".format(*quoted[i : i + 2]) for i in (0, 2))
    return len(ours), ours.macro, macro, ours.micro, micro


def table_2(runner: Runner) -> Iterator[None]:
    runs = [
        _start(runner, graph, 10 if percent == 20 else 5, share=percent / 100)
        for graph, percent in _TABLE_2
    ]
    yield
    print_header("Graph", "Labels", *_SCORES)
    for ((graph, percent), quoted), ours in zip(_TABLE_2.items(), runs, strict=True):
        print_row(graph, f"{percent}%", *_beside(ours, quoted))


def table_3(runner: Runner) -> Iterator[None]:
    runs = {
        g: (_start(runner, g, 5, shuffled=True), _start(runner, g, 5)) for g in _TABLE_3
    }
    yield
    print_header("Graph", *_SCORES, "Macro-F1 unshuffled")
    for graph, (ours, plain) in runs.items():
        print_row(graph, *_beside(ours, _TABLE_3[graph]), plain.macro)


def table_4(runner: Runner) -> Iterator[None]:
    runs = {
        graph: (
            _start(runner, graph, 3, max_hops=hops, top_k=len(chosen)),
            _start(runner, graph, 3, max_hops=hops),
            runner.start(graph, 3, max_hops=hops, top_k=len(chosen)),
        )
        for graph, (hops, chosen, _) in _TABLE_4.items()
    }
    yield
    print_header("Graph", "Kept (times)", "Paper", *_SCORES, "Macro-F1, all paths")
    for graph, (ours, full, _) in runs.items():
        _, chosen, quoted = _TABLE_4[graph]
        print_row(
            graph, _kept(ours), ", ".join(chosen), *_beside(ours, quoted), full.macro
        )
    print_header("Graph", "Kept by our defaults", "Macro-F1", "Micro-F1")
    for graph, (*_, ours) in runs.items():
        print_row(graph, _kept(ours), ours.macro, ours.micro)


def _kept(scores: Scores) -> str:
    times = Counter(path for kept in scores["attention"] for path in kept)
    return ", ".join(f"{path} ({count})" for path, count in times.most_common())


def tables_5_and_6(runner: Runner) -> Iterator[None]:
    runs = {
        name: _start(runner, "imdb_gtn", 3, max_hops=3, **changes)
        for name, (changes, _) in _TABLE_5.items()
    }
    yield
    print_header("Variant", *_SCORES)
    for name, ours in runs.items():
        print_row(name, *_beside(ours, _TABLE_5[name][1]))
    print_header("Attention, %", "GraphMSE", "Paper", "xAlign", "Paper")
    for path, quoted in _TABLE_6.items():
        aligned, unaligned = (
            summarise(weights[path] for weights in runs[name]["attention"])
            for name in ("GraphMSE", "xAlign")
        )
        print_row(path, aligned, quoted[0], unaligned, quoted[1])


def figure_3(runner: Runner) -> Iterator[None]:
    sweeps = {"num_neighbors": (1, 2, 5, 10, 20), "max_hops": (1, 2, 3, 4)}
    runs = {
        setting: {
            graph: {
                value: _start(runner, graph, 3, **{setting: value}) for value in values
            }
            for graph in PAPER_SETTINGS
        }
        for setting, values in sweeps.items()
    }
    yield
    with plots.panels(runner.folder / "graphmse-figure-3.png", 2) as panels:
        for axes, (setting, curves) in zip(panels, runs.items(), strict=True):
            print_header(f"`{setting}`", *map(str, sweeps[setting]))
            for graph, points in curves.items():
                print_row(graph, *(scores.macro for scores in points.values()))
                plots.curve(axes, points, "macro_f1", graph)
            axes.set(xlabel=setting, xticks=sweeps[setting], ylabel="Macro-F1")
            axes.legend()


def figure_4(runner: Runner) -> Iterator[None]:
    yield
    data = load_real("imdb_gtn")
    apply_split(data, "movie", split=0)
    generator = torch.Generator().manual_seed(0)
    roots = torch.randperm(data["movie"].num_nodes, generator=generator)[:1000]
    print_header("Variant", "Silhouette of the paths in the plane")
    with plots.panels(runner.folder / "graphmse-figure-4.png", 2) as panels:
        for axes, name in zip(panels, ("GraphMSE", "xAlign"), strict=True):
            settings = _settings("imdb_gtn", **_TABLE_5[name][0])
            model = fit(data, "movie", progress=False, device="cpu", **settings).model
            assert isinstance(model, GraphMSE)
            sampler = MetaPathSampler(data, model.metapaths, 5, revisit=True)
            with torch.no_grad():
                paths = model.embed(data.x_dict, sampler.sample(roots, 0), True)[1]
            points = PCA(2, random_state=0).fit_transform(paths.flatten(0, 1))
            names = [initials(path) for path in model.metapaths]
            groups = {path: points[i :: len(names)] for i, path in enumerate(names)}
            plots.scatter(axes, groups, name)
            print_row(name, f"{silhouette_score(points, names * len(roots)):.2f}")
