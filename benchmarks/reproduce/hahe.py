"""The experiments of the HAHE paper. Quoted figures are from its Table 2."""

from collections.abc import Iterator
from typing import Any

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.metrics import f1_score, silhouette_score
from torch_geometric.data import HeteroData

from benchmarks.graphs import TARGETS, apply_split, load_real
from benchmarks.reproduce import plots
from benchmarks.runs import Runner, initials
from benchmarks.timing import print_header, print_row
from pyg_metapath import EndNodeSampler, FitResult, fit
from pyg_metapath.nn import HAHE

_PAPER = {"model": "hahe", "preset": "paper"}
_VARIANTS: dict[str, dict[str, Any]] = {
    "HAHE": _PAPER,
    "HAHE-avg": {**_PAPER, "combine": "avg"},
    "HAHE-max": {**_PAPER, "combine": "max"},
    "Our defaults": {"model": "hahe"},
}
# Macro-F1 and Micro-F1 of the paper's three variants.
_YELP = {
    10: [(91.3, 90.2), (88.9, 88.3), (87.4, 87.2)],
    20: [(93.1, 92.3), (89.5, 89.2), (88.6, 88.2)],
    30: [(94.5, 93.8), (90.1, 89.9), (89.1, 88.8)],
}
_DBLP = [(88.7, 88.6), (85.4, 85.2), (80.4, 80.3)]
_IMDB = [(14.7, 48.4), (13.3, 47.2), (10.6, 44.6)]
_STAND_INS = {
    "dblp_magnn": _DBLP,
    "dblp_hahe_metapaths": _DBLP,
    "imdb_multilabel": _IMDB,
    "movielens_100k": _IMDB,
}


def _compare(
    runner: Runner, title: str, cases: dict[str, tuple[str, int, float, Any]]
) -> Iterator[None]:
    """Each case is a graph, its number of splits, its share and the quoted scores."""
    runs = {
        label: [
            runner.start(graph, splits, share=share, **s) for s in _VARIANTS.values()
        ]
        for label, (graph, splits, share, _) in cases.items()
    }
    yield
    print_header(title, "Variant", "Splits", "Macro-F1", "Paper", "Micro-F1", "Paper")
    for label, (*_, quoted) in cases.items():
        rows = zip(_VARIANTS, runs[label], [*quoted, ("", "")], strict=True)
        for name, ours, (macro, micro) in rows:
            print_row(label, name, len(ours), ours.macro, macro, ours.micro, micro)


def table_2(runner: Runner) -> Iterator[None]:
    cases = {
        f"{percent}%": ("yelp_hahe", 10 if percent == 20 else 3, percent / 100, quoted)
        for percent, quoted in _YELP.items()
    }
    return _compare(runner, "Labels", cases)


def other_graphs(runner: Runner) -> Iterator[None]:
    cases = {graph: (graph, 3, 0.2, quoted) for graph, quoted in _STAND_INS.items()}
    return _compare(runner, "Graph", cases)


def figure_4(runner: Runner) -> Iterator[None]:
    widths, usual = (
        (16, 64, 128, 256),
        {"hidden_channels": 128, "preference_channels": 64},
    )
    runs = {
        setting: {
            width: runner.start(
                "yelp_hahe",
                3,
                **_PAPER,
                **({} if width == default else {setting: width}),
            )
            for width in widths
        }
        for setting, default in usual.items()
    }
    yield
    print_header("Micro-F1", *map(str, widths))
    with plots.panels(runner.folder / "hahe-figure-4.png", 1) as (axes,):
        for setting, points in runs.items():
            print_row(f"`{setting}`", *(scores.micro for scores in points.values()))
            plots.curve(axes, points, "micro_f1", setting)
        axes.set(xlabel="Width", xticks=widths, ylabel="Micro-F1")
        axes.legend()


def figures_2_and_3(runner: Runner) -> Iterator[None]:
    yield
    fits = {}
    for graph in ("dblp_magnn", "yelp_hahe"):
        data = load_real(graph)
        apply_split(data, TARGETS[graph], split=0)
        for name in ("HAHE", "Our defaults"):
            options = {"progress": False, "device": "cpu", **_VARIANTS[name]}
            fits[graph, name] = data, fit(data, TARGETS[graph], **options)

    print_header("Variant", "Silhouette of the classes in the plane")
    with plots.panels(runner.folder / "hahe-figure-2.png", 2) as panels:
        for axes, name in zip(panels, ("HAHE", "Our defaults"), strict=True):
            data, result = fits["dblp_magnn", name]
            y = data["author"].y[result.split.test].numpy()
            points = TSNE(random_state=0).fit_transform(result.embed(result.split.test))
            plots.scatter(axes, {f"Class {c}": points[y == c] for c in set(y)}, name)
            print_row(name, f"{silhouette_score(points, y):.2f}")

    print_header("Graph", "Variant", "Path", "Its own Micro-F1", "Attention, %")
    with plots.panels(runner.folder / "hahe-figure-3.png", len(fits)) as panels:
        for axes, ((graph, name), (data, result)) in zip(
            panels, fits.items(), strict=True
        ):
            attention = 100 * result.path_attention(result.split.test).T
            paths = [initials(path) for path in result.model.metapaths]
            scores = _score_each_path(data, TARGETS[graph], result)
            for path, own, shares in zip(paths, scores, attention, strict=True):
                spread = f"{shares.mean():.1f} ± {shares.std():.1f}"
                print_row(graph, name, path, f"{own:.1f}", spread)
            axes.bar(range(1, len(paths) + 1), scores, color="0.85")
            axes.boxplot(list(attention.numpy()), tick_labels=paths, showfliers=False)
            axes.set(title=f"{graph}, {name}", ylabel="Micro-F1 (bar), attention (box)")


@torch.no_grad()
def _score_each_path(data: HeteroData, target: str, result: FitResult) -> list[float]:
    """Fits a logistic regression to each path's embeddings."""
    y, (train, _, test) = data[target].y, result.split
    found = EndNodeSampler(data, result.model.metapaths).sample(range(len(y)), seed=0)
    assert isinstance(result.model, HAHE)
    scores = []
    for h in result.model.embed_paths(data.x_dict, found).unbind(1):
        guess = (
            LogisticRegression(max_iter=2000).fit(h[train], y[train]).predict(h[test])
        )
        scores.append(100 * f1_score(y[test], guess, average="micro"))
    return scores
