"""What `fit` and `load` return."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.arrays import NodeIds, select_nodes, strip_type
from pyg_metapath.checks import check_int
from pyg_metapath.files import FilePath
from pyg_metapath.nn import HAHE, NeighborAttention
from pyg_metapath.path_dict import PathDict
from pyg_metapath.result import file
from pyg_metapath.result.explanation import Explanation, explain
from pyg_metapath.result.report import Plots, write_report
from pyg_metapath.task import decide
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.problem import Model
from pyg_metapath.train.runtime import choose_device


class FitResult:
    r"""A trained model, with what is needed to use it.

    Its methods take ids or a mask of target nodes, or :obj:`None` for all, and
    return CPU tensors. They sample with fixed seeds, so a node's row does not depend
    on the call or on the other nodes. Their :obj:`data` is the graph after it has
    changed. A model with weights for single nodes needs each id to keep its meaning.

    Attributes:
        model: The model, in evaluation mode.
        ranking: Its metapaths, best first.
        split: The ids of the :obj:`train`, :obj:`val` and :obj:`test` nodes.
        history: The phase, losses, validation score and time of each epoch, or of
            each step of the search.
        scores: Macro-F1 and Micro-F1 for :obj:`"val"` and, if any, :obj:`"test"`.
        data: The graph.
        target: The type of the nodes that it classifies.
        multi_label: Whether a node may have several classes.
    """

    def __init__(self, stored: file.StoredResult, data: HeteroData) -> None:
        self._stored, self.data = stored, data
        self.model, self._recipe, self._feed, _, self.ranking, self.history = (
            stored.fitted
        )
        self.split, self.scores = stored.split, stored.scores
        self._task, self._seeds = stored.task, stored.seeds
        self.target = self._feed.sampler.root_type
        self.multi_label = stored.task.multi_label

    @property
    def plot(self) -> Plots:
        r"""Draws the result, as in :obj:`result.plot.importance()`."""
        return Plots(self)

    @property
    def settings(self) -> dict[str, Any]:
        r"""The settings that gave the model, with those that were chosen."""
        return dict(vars(self._recipe.for_other_graph()))

    def predict(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns int64 class ids, or a 0/1 matrix if the task is multi-label."""
        return decide(self.predict_proba(nodes, data=data), self.multi_label)

    def predict_proba(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns probabilities, of shape :obj:`[num_nodes, num_classes]`."""
        return self._task.probabilities(self._evaluate("__call__", nodes, data))

    def embed(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns the embeddings :math:`h_v`, one row for each node."""
        return self._evaluate("embed", nodes, data)

    def path_attention(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns each node's weights for :obj:`model.metapaths`, one row each.
        GraphMSE has the same weights for all nodes."""
        if isinstance(self.model, HAHE):
            return self._evaluate("path_attention", nodes, data)
        roots = self._prepare(nodes, data)[2]  # There is no need to sample.
        weights = [*self.model.attention.values()]
        return torch.tensor(weights, dtype=self.model.bias.dtype).repeat(len(roots), 1)

    def contributions(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns what each node's own features, and then each of
        :obj:`model.metapaths`, add to its logits, of shape
        :obj:`[num_nodes, 1 + num_paths, num_classes]`."""
        return self._evaluate("decompose", nodes, data)

    def neighbor_attention(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> PathDict[NeighborAttention]:
        r"""Returns, for each path of HAHE, each node's weights for the neighbours
        in the first of the samples that a prediction averages."""
        model, feed, roots = self._prepare(nodes, data)
        if not isinstance(model, HAHE):
            raise TypeError("Only model='hahe' attends to neighbours")
        outputs = feed.outputs(model, roots, self._seeds[:1], model.neighbor_attention)
        parts = [each[0] for each in outputs]
        return PathDict(
            (p, _join([part[p] for part in parts])) for p in model.metapaths
        )

    def explain(
        self, node: int, label: int | None = None, *, data: HeteroData | None = None
    ) -> Explanation:
        r"""Returns the paths and instances that drove a node's prediction.

        Args:
            node: The node's id.
            label: The class to explain; by default the most probable.
        """
        model, feed, root = self._prepare([check_int("node", node, -(2**63))], data)
        if not isinstance(model, HAHE):
            tracing = self._own_tracing if data is None else self._tracing(feed, data)
            if not all(_same_draws(feed, tracing, root, s) for s in self._seeds):
                raise ValueError(
                    "The graph's edges have changed since this result was made; pass "
                    "the graph as 'data' to explain a prediction on it"
                )
            feed = tracing
        trained_on = root in self.split.train
        return explain(model, feed, root, self._seeds, self._task, label, trained_on)

    def save(self, path: FilePath) -> None:
        r"""Writes one file for :func:`load`. An earlier one stays whole until the new
        one is."""
        file.write(path, self._stored)

    def report(self, path: FilePath) -> None:
        r"""Writes an HTML page that needs no other file."""
        write_report(self, path)

    @cached_property
    def _own_tracing(self) -> Feed:
        return self._tracing(self._feed, self.data)

    def _tracing(self, feed: Feed, data: HeteroData) -> Feed:
        """Edge ids would triple the index, so they are indexed only when asked for."""
        recipe = self._recipe.for_other_graph()
        assert isinstance(recipe, GraphMSERecipe)
        return feed.with_sampler(
            recipe.sampler(data, self.model.metapaths, edge_ids=True)
        )

    def _evaluate(
        self, method: str, nodes: NodeIds | None, data: HeteroData | None
    ) -> Tensor:
        model, feed, roots = self._prepare(nodes, data)
        return feed.evaluate(model, roots, self._seeds, getattr(model, method))

    def _prepare(
        self, nodes: NodeIds | None, data: HeteroData | None
    ) -> tuple[Model, Feed, Tensor]:
        model, feed = self.model, self._feed
        if data is not None:
            self._stored.schema.check(data)
            feed = self._recipe.for_other_graph().feed(
                data, model.metapaths, feed.device
            )
            model = model.for_graph(data) if isinstance(model, HAHE) else model
        num_nodes = feed.sampler.num_nodes[feed.sampler.root_type]
        nodes = strip_type("'nodes'", nodes, feed.sampler.root_type)
        return model, feed, select_nodes("'nodes'", nodes, num_nodes)

    def __repr__(self) -> str:
        lines = [
            f"{name:<4}  Macro-F1 {f1['macro_f1']:.3f}  Micro-F1 {f1['micro_f1']:.3f}"
            for name, f1 in self.scores.items()
        ]
        return "\n".join([*lines, "", repr(self.ranking)])


def load(
    path: FilePath, data: HeteroData, *, device: str | torch.device = "auto"
) -> FitResult:
    r"""Opens what :meth:`FitResult.save` wrote. No code is run from the file.

    Args:
        path: The file.
        data: The graph to predict on. It may have gained nodes and edges, and needs
            no labels. One that lacks what the model reads raises :class:`ValueError`.
        device: As for :func:`fit`.
    """
    return FitResult(file.read(path, data, choose_device(device)), data)


def _same_draws(first: Feed, second: Feed, root: Tensor, seed: int) -> bool:
    a, b = (
        f.sampler.sample(root, seed, padded=False).values() for f in (first, second)
    )
    return all(torch.equal(x.packed, y.packed) for x, y in zip(a, b, strict=True))


def _join(parts: list[NeighborAttention]) -> NeighborAttention:
    width = max(part.index.size(1) for part in parts)

    def stack(tensors: Iterable[Tensor], fill: int) -> Tensor:
        padded = [F.pad(t.cpu(), (0, width - t.size(1)), value=fill) for t in tensors]
        return torch.cat(padded)

    index, weight = zip(*parts, strict=True)
    return NeighborAttention(stack(index, -1), stack(weight, 0))
