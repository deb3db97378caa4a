"""What `fit` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath.checks import NodeIds, select_nodes
from pyg_metapath.nn import GraphMSE
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.ranking import Ranking
from pyg_metapath.train.splits import Split
from pyg_metapath.train.task import Task


@dataclass(eq=False, repr=False)
class FitResult:
    r"""A trained model, with what is needed to use it.

    :meth:`predict`, :meth:`predict_proba` and :meth:`embed` take ids or a mask of
    target nodes, or :obj:`None` for all, and return CPU tensors. They sample with
    fixed seeds, so a node's row does not depend on the call or on the other nodes.
    Their :obj:`data` is another graph of the same schema, such as the first one
    after it has grown.

    Attributes:
        model: The model, in evaluation mode.
        ranking: Its metapaths, best first.
        split: The ids of the :obj:`train`, :obj:`val` and :obj:`test` nodes.
        history: The phase, losses and validation score of each epoch.
        scores: Macro-F1 and Micro-F1 for :obj:`"val"` and, if any, :obj:`"test"`.
    """

    model: GraphMSE
    ranking: Ranking
    split: Split
    history: list[dict[str, float | str]]
    scores: dict[str, dict[str, float]]
    _feed: Feed
    _task: Task
    _seeds: Sequence[int]

    def predict(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns int64 class ids, or a 0/1 matrix if the task is multi-label."""
        return self._task.decide(self._evaluate(self.model, nodes, data))

    def predict_proba(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns probabilities, of shape :obj:`[num_nodes, num_classes]`."""
        return self._task.probabilities(self._evaluate(self.model, nodes, data))

    def embed(
        self, nodes: NodeIds | None = None, *, data: HeteroData | None = None
    ) -> Tensor:
        r"""Returns the embeddings :math:`h_v`, one row for each node."""
        return self._evaluate(self.model.embed, nodes, data)

    def _evaluate(
        self,
        func: Callable[..., Tensor],
        nodes: NodeIds | None,
        data: HeteroData | None,
    ) -> Tensor:
        feed = self._feed if data is None else self._feed.on(data, self.model.metapaths)
        sampler = feed.sampler
        roots = select_nodes("'nodes'", nodes, sampler.num_nodes[sampler.root_type])
        self.model.eval()
        return feed.evaluate(func, roots, self._seeds)

    def __repr__(self) -> str:
        lines = [
            f"{name:<4}  Macro-F1 {f1['macro_f1']:.3f}  Micro-F1 {f1['micro_f1']:.3f}"
            for name, f1 in self.scores.items()
        ]
        return "\n".join([*lines, "", repr(self.ranking)])
