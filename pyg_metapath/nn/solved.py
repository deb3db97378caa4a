"""GraphMSE in the form that `fit` solves for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath, common_root_type
from pyg_metapath.nn.lookup import features_of, instances_of
from pyg_metapath.nn.module_list import ListOf
from pyg_metapath.nn.shares import Mean, instance_shares
from pyg_metapath.nn.views import FeatureViews
from pyg_metapath.path_dict import PathDict
from pyg_metapath.rows import CsrRows

_NODES_PER_PASS = 2**13

View = Literal[
    "features", "hidden", "ids", "labels", "count", "presence", "walks", "sums"
]


class Reading(NamedTuple):
    r"""One thing that a :class:`SolvedGraphMSE` reads.

    Attributes:
        metapath: The path whose instances it averages over, or :obj:`None` for the
            root itself.
        position: Which node of an instance.
        view: The node's :obj:`"features"`, a :obj:`"hidden"` layer of them, its
            identity (:obj:`"ids"`) or its training label (:obj:`"labels"`); or the
            root's :obj:`"count"` of instances, or their mere :obj:`"presence"`. The
            search also reads the features that lie ahead of a node, over random
            :obj:`"walks"` or as plain :obj:`"sums"`; a model holds those as ids.
        mean: How the instances are weighted; see :func:`instance_shares`.
    """

    metapath: MetaPath | None
    position: int
    view: View
    mean: Mean = "instances"

    def node_type(self, root_type: str) -> str:
        path = self.metapath
        return root_type if path is None else path.node_types[self.position]


class Weights(Module):
    r"""Turns a reading into logits, less an :obj:`offset` that centres them. For a
    table, :obj:`ids` are the ascending nodes that have a row in :obj:`weight`."""

    ids: Tensor

    def __init__(self, reading: Reading, weight: Tensor, ids: Tensor) -> None:
        super().__init__()
        self.reading = reading
        self.weight = Parameter(weight)
        self.offset = Parameter(weight.new_zeros(weight.size(1)))
        self.register_buffer("ids", ids)

    def look_up(self, nodes: Tensor) -> Tensor:
        row = torch.searchsorted(self.ids, nodes).clamp(max=len(self.ids) - 1)
        return self.weight[row] * (self.ids[row] == nodes).unsqueeze(1)


class Tables(dict[Weights, Tensor]):
    r"""The logits of every node, from :meth:`SolvedGraphMSE.tabulate`."""


class SolvedGraphMSE(Module):
    r"""GraphMSE with mean aggregation and frozen attention, whose encoders are sums
    over positions and are multiplied out with its classifier.

    .. math::
        \mathrm{logits}(v) = b + f(v) + \sum_P \sum_i
        \mathop{\mathrm{mean}}_{p \in S_P(v)} f_{P,i}(p_i)

    Each :math:`f` is affine in some :class:`Reading`, and a path without instances adds
    nothing. A root's own label is left out wherever an instance returns to it.
    :func:`fit` builds this model.

    Attributes:
        bias: :math:`b`, of shape :obj:`[num_classes]`.
        share: What each path's logits vary by, as a share of that of all paths.
    """

    share: Tensor

    def __init__(
        self,
        metapaths: Sequence[MetaPath],
        out_channels: int,
        views: Sequence[FeatureViews],
        weights: Sequence[Weights],
    ) -> None:
        super().__init__()
        self.metapaths = tuple(metapaths)
        self.root_type = common_root_type(metapaths)
        self.views = ListOf[FeatureViews](views)
        self.weights = ListOf[Weights](weights)
        self.bias = Parameter(torch.zeros(out_channels))
        self.register_buffer("share", torch.ones(len(metapaths)) / len(metapaths))

    @property
    def attention(self) -> PathDict[float]:
        return PathDict(zip(self.metapaths, self.share.tolist(), strict=True))

    @property
    def transductive_types(self) -> list[str]:
        r"""The types for whose single nodes it has weights."""
        tables = [w.reading for w in self.weights if len(w.ids) > 0]
        return sorted({path.node_types[i] for path, i, *_ in tables if path})

    def forward(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns the logits. The inputs are those of :class:`GraphMSEConv`."""
        return self.decompose(x_dict, instances).sum(dim=1) + self.bias

    def embed(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns the parts of :meth:`decompose` side by side."""
        return self.decompose(x_dict, instances).flatten(1)

    def decompose(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns what the root, and then each path, adds to :attr:`bias`, of shape
        :obj:`[num_roots, 1 + num_paths, num_classes]`."""
        found = instances_of(instances, self.metapaths[0])
        table = self._tables(x_dict)
        root = self.bias.new_zeros(found.num_roots, len(self.bias))
        for weights in self._weights_of(None):
            root = root + table(weights, found)[found.roots]
        paths = self._sums(table, instances, lambda found: found.ptr)
        return torch.stack([root, *paths], dim=1)

    def path_attention(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns :attr:`attention` as one row for each root."""
        return self.share.expand(
            instances_of(instances, self.metapaths[0]).num_roots, -1
        )

    def instance_logits(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> list[Tensor]:
        r"""Returns, for each path, what each of its packed instances adds."""

        def singly(found: Instances) -> Tensor:
            return torch.arange(found.num_instances + 1, device=found.ptr.device)

        return [*self._sums(self._tables(x_dict), instances, singly)]

    def _weights_of(self, path: MetaPath | None) -> list[Weights]:
        return [w for w in self.weights if w.reading.metapath == path]

    def tabulate(
        self, read: Callable[[str, Tensor], Tensor], num_nodes: Mapping[str, int]
    ) -> Tables:
        r"""Computes once what each node of a graph adds. The result stands in for
        :obj:`x_dict`, beside instances with the graph's own ids.

        Args:
            read: Returns the features of some nodes of a type.
        """
        tables = Tables()
        for node_type, size in num_nodes.items():
            own = [w for w in self._per_node() if self._type_of(w) == node_type]
            has_features = any(w.reading.view in ("features", "hidden") for w in own)
            parts = []
            for nodes in torch.arange(size).split(_NODES_PER_PASS):
                x_dict = {node_type: read(node_type, nodes)} if has_features else {}
                logits = self._node_logits(x_dict)
                parts.append(
                    [logits(weights, nodes.to(self.bias.device)) for weights in own]
                )
            tables.update(
                zip(own, map(torch.cat, zip(*parts, strict=True)), strict=True)
            )
        return tables

    def table_size(self, num_nodes: Mapping[str, int]) -> int:
        r"""Returns the number of values that :meth:`tabulate` would."""
        return len(self.bias) * sum(
            num_nodes[self._type_of(w)] for w in self._per_node()
        )

    def _per_node(self) -> list[Weights]:
        return [w for w in self.weights if w.reading.view not in ("count", "presence")]

    def _type_of(self, weights: Weights) -> str:
        return weights.reading.node_type(self.root_type)

    def _tables(self, x_dict: Any) -> Callable[[Weights, Instances], Tensor]:
        """Returns a function for the logits of each node that a position can hold."""
        if isinstance(x_dict, Tables):
            return lambda weights, _: x_dict[weights]
        logits = self._node_logits(x_dict)

        def table(weights: Weights, found: Instances) -> Tensor:
            position = weights.reading.position
            nodes = torch.arange(found.column_size(position), device=found.ptr.device)
            return logits(weights, found.graph_ids(nodes, position))

        return table

    def _node_logits(
        self, x_dict: Mapping[str, Tensor]
    ) -> Callable[[Weights, Tensor], Tensor]:
        """The function takes the graph's ids of a type's rows in `x_dict`."""
        views = {view.node_type: view for view in self.views}

        @cache
        def read(node_type: str, size: int, hidden: bool) -> Tensor:
            view = views[node_type]
            x = x_dict.get(node_type)
            given = {} if x is None else {node_type: x if x.dim() > 1 else x[:, None]}
            return view(features_of(given, node_type, size, view.channels), hidden)

        def logits(weights: Weights, nodes: Tensor) -> Tensor:
            if (view := weights.reading.view) in ("ids", "labels"):
                return weights.look_up(nodes) - weights.offset
            x = read(self._type_of(weights), len(nodes), view == "hidden")
            return x @ weights.weight - weights.offset

        return logits

    def _sums(
        self,
        table: Callable[[Weights, Instances], Tensor],
        instances: Mapping[MetaPath, Instances],
        groups: Callable[[Instances], Tensor],
    ) -> Iterator[Tensor]:
        """For each path, sums what the instances add within the pointers `groups`."""
        for path in self.metapaths:
            found = instances_of(instances, path)
            count = found.count.to(self.bias.dtype).unsqueeze(1)
            shares = cache(partial(instance_shares, found))
            own = count * torch.zeros_like(self.bias)  # Alike for a root's instances.
            bags = []
            for weights in self._weights_of(path):
                _, position, view, mean = weights.reading
                if view in ("count", "presence"):
                    value = count.log1p() if view == "count" else count.sign()
                    own = own + value * weights.weight - weights.offset
                    continue
                nodes, share = found.packed[:, position], shares(mean)
                if view == "labels":
                    root = found.graph_ids(found.packed[:, 0])
                    share = share * (found.graph_ids(nodes, position) != root)
                bags.append((table(weights, found), nodes, share))
            bags.append((own, found.batch, shares("instances")))
            sums = [
                CsrRows(groups(found), nodes, share.to(own)) @ rows.to(own)
                for rows, nodes, share in bags
            ]
            yield torch.stack(sums).sum(dim=0)

    def extra_repr(self) -> str:
        return f"num_metapaths={len(self.metapaths)}, num_classes={len(self.bias)}"
