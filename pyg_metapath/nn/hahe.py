"""The HAHE model."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module, Parameter
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.checks import check_choice, check_int
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath, MetaPathLike, distinct_paths
from pyg_metapath.nn.features import Features
from pyg_metapath.nn.hahe_conv import HAHEConv, NeighborAttention, check_returning
from pyg_metapath.nn.lookup import instances_of
from pyg_metapath.nn.loss import classification_loss
from pyg_metapath.nn.parallel import using_all
from pyg_metapath.nn.preference import PathPreference
from pyg_metapath.nn.structure import StructuralFeatures
from pyg_metapath.path_dict import PathDict, positions_of


class HAHE(Module):
    r"""Classifies roots by attention over neighbours, and then over metapaths.

    Train it on :meth:`loss`, first with :attr:`pretraining` set and then without.
    :meth:`from_data` builds it for a graph.

    Args:
        in_channels: The width of the root type's features, or :obj:`None`.
        out_channels: The number of classes.
        metapaths: Paths that return to one root type, as :class:`MetaPath` or triples.
        hidden_channels: The width of the embeddings.
        preference_channels: The width of the preference vectors.
        num_nodes: If given, the preferences are the paper's table, of this size.
        combine: How the paths' embeddings become one: :obj:`"attention"`, or the
            paper's variants :obj:`"avg"` and :obj:`"max"`.
        scale_features: As for :class:`GraphMSE`.
        **kwargs: Options of :class:`HAHEConv`.

    Attributes:
        pretraining: If set, each path learns to classify alone, and the model
            returns the mean of their logits. The paths share the classifier, so that
            their embeddings agree and attention can start from their mean.
    """

    def __init__(
        self,
        in_channels: int | None,
        out_channels: int,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        hidden_channels: int = 128,
        *,
        preference_channels: int = 64,
        num_nodes: int | None = None,
        combine: Literal["attention", "avg", "max"] = "attention",
        scale_features: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        check_choice("combine", combine, ("attention", "avg", "max"))
        check_int("out_channels", out_channels, 1)
        channels = check_int("hidden_channels", hidden_channels, 1)
        self.combine = combine
        self.pretraining = False
        self.conv = HAHEConv(in_channels, channels, metapaths, **kwargs)
        self.features = None
        if in_channels is not None:
            self.features = Features(self.conv.root_type, in_channels, scale_features)
        self.preference = None
        if combine == "attention":
            self.preference = PathPreference(channels, preference_channels, num_nodes)
        self.classifier = Linear(channels, out_channels)

    @classmethod
    def from_data(
        cls,
        data: HeteroData,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        out_channels: int,
        hidden_channels: int = 128,
        *,
        structure: Literal["ends", "middles"] | None = "ends",
        node_features: bool = True,
        preferences: Literal["derived", "table"] = "derived",
        **kwargs: Any,
    ) -> Self:
        r"""Builds a model for a graph. The paths may be given in any form.

        Args:
            structure: What the structural features count the walks to: a path's
                :obj:`"ends"`, as published, or its :obj:`"middles"`.
            node_features: Whether to use the root type's :obj:`x`, if it has any.
            preferences: :obj:`"derived"` from the embeddings, or a :obj:`"table"`.
            **kwargs: Options of the constructor.
        """
        check_choice("structure", structure, ("ends", "middles", None))
        check_choice("preferences", preferences, ("derived", "table"))
        check_int("hidden_channels", hidden_channels, 1)
        paths = distinct_paths(metapaths, data)
        root_type = check_returning(paths)
        x = graph.read_features(data, [root_type] * node_features).get(root_type)
        if structure is not None:
            counted = map(_first_half, paths) if structure == "middles" else paths
            kwargs["structure"] = [
                StructuralFeatures(data, path, hidden_channels) for path in counted
            ]
        if preferences == "table":
            kwargs["num_nodes"] = graph.count_nodes(data, root_type)
        width = None if x is None else x.shape[1:].numel()
        model = cls(width, out_channels, paths, hidden_channels, **kwargs)
        if model.features is not None and x is not None:
            model.features.fit(x, weigh_words=False)  # That lowers its Macro-F1.
        return model

    @property
    def metapaths(self) -> tuple[MetaPath, ...]:
        return self.conv.metapaths

    def idle_parameters(self) -> Iterator[Parameter]:
        r"""Yields the parameters that take no part in the present phase."""
        if self.pretraining and self.preference is not None:
            yield from self.preference.parameters()

    def reset_parameters(self) -> None:
        for module in (self.conv, self.preference, self.classifier):
            if module is not None:
                module.reset_parameters()

    def forward(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns the logits, of shape :obj:`[num_roots, out_channels]`. The inputs
        are those of :class:`HAHEConv`."""
        if self.pretraining:
            return self.path_logits(x_dict, instances).mean(dim=1)
        return self.classifier(self.embed(x_dict, instances))

    def loss(
        self,
        x_dict: Mapping[str, Tensor],
        instances: Mapping[MetaPath, Instances],
        y: Tensor,
        weight: Tensor | None = None,
    ) -> Tensor:
        r"""Returns Eq. 7, or in pre-training its sum over the paths' own logits.
        :obj:`y` and :obj:`weight` are those of :func:`classification_loss`."""
        if not self.pretraining:
            return classification_loss(self(x_dict, instances), y, weight)
        each = self.path_logits(x_dict, instances).unbind(1)
        return torch.stack([classification_loss(out, y, weight) for out in each]).sum()

    def embed(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns :math:`h_i` (Eq. 6), one row for each root."""
        return self.pool(self.embed_paths(x_dict, instances), self._roots(instances))[0]

    def embed_paths(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns the layer's :math:`h_i^\pi`, with the paths along dimension 1."""
        return using_all(self, self.conv(self._inputs(x_dict), instances))

    def pool(self, paths: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
        r"""Returns :math:`h_i` and each path's share in it, given :math:`h_i^\pi` and
        the graph's ids of the roots. For a maximum, that is its share of channels."""
        share = self._shares(paths, nodes)
        return (share * paths).sum(dim=1), share.mean(dim=2)

    def decompose(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Works as :meth:`GraphMSE.decompose` does. The root's part is zero, since
        each path's embedding holds the root's features."""
        paths = self.embed_paths(x_dict, instances)
        paths = paths * self._shares(paths, self._roots(instances))
        return F.pad(paths @ self.classifier.weight.T, (0, 0, 1, 0))

    @property
    def transductive_types(self) -> list[str]:
        r"""The types for whose single nodes it has weights."""
        types = {features.metapath.node_types[-1] for features in self._structures()}
        if self.preference is not None and self.preference.table is not None:
            types.add(self.conv.root_type)
        return sorted(types)

    @property
    def bias(self) -> Tensor:
        return self.classifier.bias

    def path_logits(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns what pre-training fits: :obj:`[num_roots, num_paths, classes]`."""
        return self.classifier(self.embed_paths(x_dict, instances))

    def path_attention(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns each root's :math:`\gamma`, :obj:`[num_roots, num_paths]`."""
        paths = self.embed_paths(x_dict, instances)
        return self.pool(paths, self._roots(instances))[1]

    def neighbor_attention(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> PathDict[NeighborAttention]:
        r"""Returns each root's :math:`\alpha`, for each path."""
        return self.conv.attention(self._inputs(x_dict), instances)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        r"""Computes the structural features once for all the batches evaluated
        within. They get no gradient, and do not follow changes to the weights."""
        with ExitStack() as stack:
            for features in self._structures():
                stack.enter_context(features.frozen())
            yield

    def for_graph(self, data: HeteroData) -> Self:
        r"""Returns a model with the same parameters whose structural features come
        from another graph, such as this one after it has grown."""
        shared = chain(self.parameters(), self.buffers())
        model = copy.deepcopy(self, {id(tensor): tensor for tensor in shared})
        for features in model._structures():
            features.set_graph(data)
        return model

    @torch.no_grad()
    def set_bias(self, logits: Tensor) -> None:
        r"""Sets the bias of the classifier, as to the log odds of the classes."""
        self.classifier.bias.copy_(logits)

    def prune(self, keep: Iterable[MetaPathLike]) -> Self:
        r"""Keeps the given paths, in place. Build a new optimiser to go on training."""
        self.conv.keep(positions_of(keep, self.metapaths))
        return self

    def _shares(self, paths: Tensor, nodes: Tensor) -> Tensor:
        if self.combine == "max":
            won = (paths == paths.amax(dim=1, keepdim=True)).to(paths.dtype)
            return won / won.sum(dim=1, keepdim=True)
        if self.preference is None:
            return paths.new_full((*paths.shape[:2], 1), 1 / paths.size(1))
        return self.preference(paths, nodes).unsqueeze(2)

    def _inputs(self, x_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
        root_type = self.conv.root_type
        if self.features is None or root_type not in x_dict:
            return {}
        return {root_type: self.features(x_dict[root_type])}

    def _roots(self, instances: Mapping[MetaPath, Instances]) -> Tensor:
        found = instances_of(instances, self.metapaths[0])
        return found.graph_ids(found.roots)

    def _structures(self) -> Sequence[StructuralFeatures]:
        return [m for m in self.modules() if isinstance(m, StructuralFeatures)]


def _first_half(path: MetaPath) -> MetaPath:
    return path.prefix((len(path) + 1) // 2)
