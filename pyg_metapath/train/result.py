"""What `fit` returns."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.checks import NodeIds, select_nodes, strip_type
from pyg_metapath.nn import HAHE, NeighborAttention
from pyg_metapath.path_dict import PathDict
from pyg_metapath.task import Task
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.problem import Fitted, Model
from pyg_metapath.train.splits import Split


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
        history: The phase, losses, validation score and time of each epoch.
        scores: Macro-F1 and Micro-F1 for :obj:`"val"` and, if any, :obj:`"test"`.
    """

    def __init__(
        self,
        fitted: Fitted,
        data: HeteroData,
        split: Split,
        scores: dict[str, dict[str, float]],
        task: Task,
        seeds: Sequence[int],
    ) -> None:
        self.model, self.ranking, self.history = (
            fitted.model,
            fitted.ranking,
            fitted.history,
        )
        self.split, self.scores = split, scores
        self._recipe, self._feed, self._built_for = (
            fitted.recipe,
            fitted.feed,
            fitted.built_for,
        )
        self._data, self._task, self._seeds = data, task, seeds

    def predict(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns int64 class ids, or a 0/1 matrix if the task is multi-label."""
        return self._task.decide(self._evaluate("__call__", nodes, data))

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
        roots = self._prepare(nodes, data)[2]
        return torch.tensor([*self.model.attention.values()]).repeat(len(roots), 1)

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


def _join(parts: list[NeighborAttention]) -> NeighborAttention:
    width = max(part.index.size(1) for part in parts)

    def stack(tensors: Iterable[Tensor], fill: int) -> Tensor:
        padded = [F.pad(t.cpu(), (0, width - t.size(1)), value=fill) for t in tensors]
        return torch.cat(padded)

    index, weight = zip(*parts, strict=True)
    return NeighborAttention(stack(index, -1), stack(weight, 0))
