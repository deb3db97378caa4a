"""Plots of a result."""

import math
import textwrap
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from pyg_metapath import graph
from pyg_metapath.arrays import NodeIds, select_nodes, strip_type
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn import HAHE
from pyg_metapath.result.report.schema_drawing import draw_schema
from pyg_metapath.result.report.style import (
    ACCENT,
    INK,
    LITERAL,
    MUTED,
    SECOND,
    axes,
    shorten,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyg_metapath.result import FitResult

_MAX_NODES, _MAX_PATHS, _MAX_CLASSES = 2000, 8, 10


class Plots:
    r"""Each method draws on the Matplotlib axes :obj:`ax`, or on new ones, and returns
    them. Without :obj:`nodes`, up to 2,000 evenly spaced nodes are shown."""

    def __init__(self, result: "FitResult") -> None:
        self._result = result

    def importance(self, ax: "Axes | None" = None, k: int = _MAX_PATHS) -> "Axes":
        r"""Draws the best :obj:`k` paths, with one standard error either way."""
        ax, entries = axes(ax, "Importance"), self._result.ranking[:k]
        rows = range(len(entries))
        ax.barh(
            rows,
            [e.importance for e in entries],
            xerr=[e.spread for e in entries],
            color=[ACCENT if e.important else MUTED for e in entries],
            ecolor=INK,
        )
        if self._result.settings["rank_by"] == "effect":
            alone = [math.nan if e.alone is None else e.alone for e in entries]
            ax.scatter(alone, rows, c=SECOND, marker="D", s=16, zorder=3, label="alone")
            ax.legend(loc="lower right", frameon=False)
            ax.set_xlabel("fall in validation loss")
        else:
            ax.set_xlabel("attention")
        ax.set_xlim(left=0)
        ax.set_yticks(rows, [_label(e.metapath) for e in entries], size=8, **LITERAL)
        ax.invert_yaxis()
        return ax

    def attention(
        self, ax: "Axes | None" = None, nodes: NodeIds | None = None
    ) -> "Axes":
        r"""Draws how each node weighs the paths. GraphMSE's attention is alike for all
        nodes, so for it this is each path's share in what moved the node's logits."""
        result, nodes = self._result, self._choose(nodes)
        names = [*map(_label, result.model.metapaths)]
        if isinstance(result.model, HAHE):
            ax, share = axes(ax, "Attention of each node"), result.path_attention(nodes)
        else:
            ax = axes(ax, "What moves each node")
            size = result.contributions(nodes).norm(dim=2)
            share = size / size.sum(dim=1, keepdim=True).clamp(min=1e-30)
            names.insert(0, "own features")
        rows = share.mean(dim=0).argsort(descending=True)[:_MAX_PATHS]
        order = (self._classes(nodes) - share[:, rows[0]].double() / 2).argsort()
        image = ax.imshow(
            share[order][:, rows].T.numpy(),
            "Blues",
            aspect="auto",
            vmin=0,
            interpolation="nearest",
        )
        ax.figure.colorbar(image, ax=ax, label="share")
        ax.set_yticks(range(len(rows)), [names[i] for i in rows], size=8, **LITERAL)
        ax.set(xticks=[], xlabel=f"{len(nodes):,} nodes, by predicted class")
        return ax

    def embeddings(
        self, ax: "Axes | None" = None, nodes: NodeIds | None = None
    ) -> "Axes":
        r"""Draws the first two principal components, by most probable class."""
        ax, nodes = axes(ax, "Embeddings"), self._choose(nodes)
        embedding, classes = self._result.embed(nodes).float(), self._classes(nodes)
        left, size, _ = torch.linalg.svd(embedding - embedding.mean(dim=0), False)
        points = torch.nn.functional.pad((left * size)[:, :2], (0, 1))
        for label in classes.unique().tolist():
            x, y = points[classes == label, :2].T
            ax.scatter(x, y, s=7, linewidths=0, label=f"class {label}", rasterized=True)
        if len(classes.unique()) <= _MAX_CLASSES:
            ax.legend(
                frameon=False, markerscale=2, loc="upper left", bbox_to_anchor=(1, 1)
            )
        ax.set(
            xticks=[], yticks=[], xlabel="first component", ylabel="second component"
        )
        return ax

    def learning_curves(self, ax: "Axes | None" = None) -> "Axes":
        r"""Draws the losses after each epoch, or after each step of the search."""
        ax, history = axes(ax, "Learning curves"), self._result.history
        searched = history[0]["phase"] == "search"
        training = "training, each node left out" if searched else "training"
        for key, label, color in [
            ("train_loss", training, MUTED),
            ("val_loss", "validation", ACCENT),
        ]:
            losses = [record[key] for record in history]
            ax.plot(losses, color=color, label=label, marker="o" if searched else "")
        ax.set(xlabel="step of the search" if searched else "epoch", ylabel="loss")
        ax.set_ylim(bottom=0)
        ax.locator_params("x", integer=True)
        ax.legend(frameon=False)
        return ax

    def schema(self, ax: "Axes | None" = None) -> "Axes":
        r"""Draws the graph's types, with the relations on important paths marked."""
        ax, result = axes(ax, "Schema"), self._result
        marked = [entry.metapath for entry in result.ranking if entry.important]
        draw_schema(ax, result.data, result.target, marked)
        return ax

    def _choose(self, nodes: NodeIds | None) -> Tensor:
        count = graph.count_nodes(self._result.data, self._result.target)
        nodes = strip_type("'nodes'", nodes, self._result.target)
        ids = select_nodes("'nodes'", nodes, count)
        return ids[:: math.ceil(count / _MAX_NODES)] if nodes is None else ids

    def _classes(self, nodes: Tensor) -> Tensor:
        return self._result.predict_proba(nodes).argmax(dim=1)


def _label(path: MetaPath) -> str:
    return textwrap.fill(shorten(path, 110), 56, break_on_hyphens=False)
