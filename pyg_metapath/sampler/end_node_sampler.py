"""Draws the neighbours that HAHE attends to."""

from collections.abc import Iterable
from typing import Any, NoReturn

from torch import Tensor
from torch_geometric.data import HeteroData

from pyg_metapath import _C
from pyg_metapath.index.csr import Csr
from pyg_metapath.index.factors import Factors, pattern
from pyg_metapath.instance_dict import once_per_object
from pyg_metapath.instances import DEFAULT_MAX_BYTES
from pyg_metapath.metapath import MetaPath, MetaPathLike
from pyg_metapath.sampler.base import Sampler, check_bound, stream_key
from pyg_metapath.sampler.exclusion import Scope
from pyg_metapath.threads import usable_threads

_NO_CONDITIONS = (
    "Distinct end nodes are drawn from the whole graph; 'input_time' and 'exclude' "
    "need a MetaPathSampler"
)


class EndNodeSampler(Sampler):
    r"""Draws from the distinct nodes at which the walks along a metapath end.

    Each root gets exactly min(:obj:`num_neighbors`, ends) of its ends, and every
    such subset is equally likely, however many walks lead to each. Walks may
    revisit nodes, so a root is usually one of its own ends. The result is an
    :class:`Instances` whose rows are :obj:`(root, end)`.

    Args:
        data: The graph.
        metapaths: Paths from one root type.
        num_neighbors: The most ends to draw for a root, or :obj:`-1` for all.
        num_threads: As for :class:`MetaPathSampler`.
        pad_to: Likewise.
        max_bytes: Likewise.

    Example:
        >>> import torch
        >>> data = HeteroData(author={"num_nodes": 3}, paper={"num_nodes": 2})
        >>> data["author", "writes", "paper"].edge_index = torch.tensor(
        ...     [[0, 0, 2, 2], [0, 1, 0, 1]])
        >>> sampler = EndNodeSampler(data, ["author-paper-author"])
        >>> sorted(sampler.sample([2], seed=0)["author-paper-author"].tolist())
        [[2, 0], [2, 2]]
    """

    def __init__(
        self,
        data: HeteroData,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        num_neighbors: int = 100,
        *,
        num_threads: int | None = None,
        pad_to: int | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> None:
        super().__init__(data, metapaths, num_threads, pad_to, max_bytes)
        self._bound = check_bound(num_neighbors)
        factors = Factors(data, usable_threads(self.num_threads))
        read = once_per_object(pattern)
        self._links = {
            path: [(read(f.matrix), read(f.transposed)) for f in factors.of(path)]
            for path in self.metapaths
        }
        self._plan = self._make_plan()

    def root_times(self, roots: Tensor, input_time: Any) -> None:
        if input_time is not None:
            raise ValueError(_NO_CONDITIONS)

    def _columns(self, path: MetaPath) -> tuple[str, ...]:
        return path.node_types[0], path.node_types[-1]

    def _make_plan(self) -> _C.EndPlan:
        plan = _C.EndPlan(self._output_spec(self._bound, edge_ids=False))
        for path, links in self._links.items():
            plan.add_chain(links, stream_key(path.edge_types))
        return plan

    def _indexes(self) -> list[Csr]:
        return [csr for links in self._links.values() for link in links for csr in link]

    def _conditions(
        self, roots: Tensor, input_time: Any, exclude: Any, scope: Scope
    ) -> NoReturn:
        raise ValueError(_NO_CONDITIONS)
