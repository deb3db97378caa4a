"""The GraphMSE model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import Linear, Module, Parameter
from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.checks import check_int
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    distinct_paths,
    node_types_of,
)
from pyg_metapath.nn.alignment import SemanticAlignment
from pyg_metapath.nn.graphmse_conv import GraphMSEConv
from pyg_metapath.nn.inputs import NodeInputs
from pyg_metapath.nn.lookup import instances_of
from pyg_metapath.nn.loss import classification_loss
from pyg_metapath.nn.parallel import using_all
from pyg_metapath.path_dict import PathDict, positions_of


class GraphMSE(Module):
    r"""Classifies roots with a :class:`GraphMSEConv` and weighs the metapaths.

    Train it on :meth:`loss`, first with :attr:`pretraining` set and then without.
    :meth:`from_data` reads the sizes from a graph.

    Args:
        in_channels: The width of the features of each type that has any.
        out_channels: The number of classes.
        metapaths: Paths from one root type, as :class:`MetaPath` or triples.
        hidden_channels: The hidden layers of the encoders; none by default.
        num_nodes: The size of each type without features. These get embeddings.
        channels_per_type: The width of a block. Embeddings of roots and of paths
            have one block for each node type on the paths.
        embedding_channels: The width of a learned node embedding.
        align: If :obj:`False`, the alignment loss is zero (the xAlign ablation).
        scale_features: Whether to centre and scale the features, with statistics
            that :meth:`from_data` takes from the graph.
        **kwargs: Options of :class:`GraphMSEConv`.
    """

    def __init__(
        self,
        in_channels: Mapping[str, int],
        out_channels: int,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        hidden_channels: int | Sequence[int] = (),
        *,
        num_nodes: Mapping[str, int] | None = None,
        channels_per_type: int = 40,
        embedding_channels: int = 64,
        align: bool = True,
        scale_features: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        paths = distinct_paths(metapaths)
        self.node_types = node_types_of(paths)
        self.inputs = NodeInputs(
            self.node_types,
            in_channels,
            num_nodes or {},
            embedding_channels,
            scale_features,
        )
        block = check_int("channels_per_type", channels_per_type, 1)
        channels = block * len(self.node_types)
        # A root's own embedding could only memorise its label.
        kwargs.setdefault("root_weight", paths[0].node_types[0] in in_channels)
        self.conv = GraphMSEConv(
            self.inputs.out_channels, channels, paths, hidden_channels, **kwargs
        )
        self.alignment = SemanticAlignment(block, self._presence()) if align else None
        self.classifier = Linear(channels, check_int("out_channels", out_channels, 1))

    @classmethod
    def from_data(
        cls,
        data: HeteroData,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        out_channels: int,
        **kwargs: Any,
    ) -> Self:
        r"""Builds a model for a graph. The paths may be given in any form."""
        paths = distinct_paths(metapaths, data)
        num_nodes = {t: graph.count_nodes(data, t) for t in node_types_of(paths)}
        x_dict = graph.read_features(data, num_nodes)
        widths = {t: x.shape[1:].numel() for t, x in x_dict.items()}
        model = cls(widths, out_channels, paths, num_nodes=num_nodes, **kwargs)
        model.inputs.fit_scalers(x_dict)
        return model

    @property
    def metapaths(self) -> tuple[MetaPath, ...]:
        return self.conv.metapaths

    @property
    def attention(self) -> PathDict[float]:
        r"""The frozen weight :math:`\alpha_P` of each path."""
        weights = self.conv.selection.weight.tolist()
        return PathDict(zip(self.metapaths, weights, strict=True))

    @property
    def pretraining(self) -> bool:
        r"""If set, training weighs all paths equally."""
        return self.conv.selection.uniform

    @pretraining.setter
    def pretraining(self, value: bool) -> None:
        self.conv.selection.uniform = value

    def idle_parameters(self) -> Iterator[Parameter]:
        r"""Yields the parameters that take no part in the present phase."""
        if self.pretraining:
            yield from self.conv.selection.parameters()

    def reset_parameters(self) -> None:
        for module in (self.inputs, self.conv, self.alignment, self.classifier):
            if module is not None:
                module.reset_parameters()

    def forward(
        self,
        x_dict: Mapping[str, Tensor],
        instances: Mapping[MetaPath, Instances],
        return_alignment_loss: bool = False,
    ) -> Any:
        r"""Returns the logits, of shape :obj:`[num_roots, out_channels]`, and the
        alignment loss if asked. The inputs are those of :class:`GraphMSEConv`."""
        embedding, paths = self.embed(x_dict, instances, return_paths=True)
        out = self.classifier(embedding)
        if not return_alignment_loss:
            return out
        return out, self.alignment(paths) if self.alignment else out.new_zeros(())

    def loss(
        self,
        x_dict: Mapping[str, Tensor],
        instances: Mapping[MetaPath, Instances],
        y: Tensor,
        weight: Tensor | None = None,
    ) -> Tensor:
        r"""Returns Eq. 12: the :func:`classification_loss` plus that of alignment."""
        logits, alignment = self(x_dict, instances, return_alignment_loss=True)
        return classification_loss(logits, y, weight) + alignment

    def embed(
        self,
        x_dict: Mapping[str, Tensor],
        instances: Mapping[MetaPath, Instances],
        return_paths: bool = False,
    ) -> Any:
        r"""Returns :math:`h_v`, and :math:`h_P(v)` if asked, as the layer does."""
        used = [instances_of(instances, path) for path in self.metapaths]
        out, paths = self.conv(self.inputs(x_dict, used), instances, return_paths=True)
        out = using_all(self, out)
        return (out, paths) if return_paths else out

    def decompose(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns what the root, and then each path, adds to :attr:`bias` in
        evaluation, of shape :obj:`[num_roots, 1 + num_paths, num_classes]`."""
        embedding, paths = self.embed(x_dict, instances, return_paths=True)
        paths = paths * self.conv.selection.weight.unsqueeze(1)
        root = embedding.unsqueeze(1) - paths.sum(dim=1, keepdim=True)
        return torch.cat([root, paths], dim=1) @ self.classifier.weight.T

    def instance_logits(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> list[Tensor]:
        r"""Returns, for each path, what each of its packed instances adds."""
        used = [instances_of(instances, path) for path in self.metapaths]
        encoded = self.conv.encode_instances(self.inputs(x_dict, used), instances)
        return [
            weight * each @ self.classifier.weight.T
            for weight, each in zip(self.conv.selection.weight, encoded, strict=True)
        ]

    def path_attention(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> Tensor:
        r"""Returns :attr:`attention` as one row for each root."""
        return self.conv.selection.weight.expand(
            instances_of(instances, self.metapaths[0]).num_roots, -1
        )

    @property
    def transductive_types(self) -> list[str]:
        r"""The types for whose single nodes it has weights."""
        read = self.conv.in_channels
        return [t for t in self.inputs.embedded_types if t in read]

    @property
    def bias(self) -> Tensor:
        return self.classifier.bias

    @torch.no_grad()
    def set_bias(self, logits: Tensor) -> None:
        r"""Sets the bias of the classifier, as to the log odds of the classes."""
        self.classifier.bias.copy_(logits)

    def prune(self, keep: int | Iterable[MetaPathLike]) -> Self:
        r"""Keeps the given paths, or that many of those with the most attention.

        Works in place, and leaves what each kept path adds to the logits as it was.
        Build a new optimiser to go on training.
        """
        attention = self.attention
        if not isinstance(keep, Iterable | MetaPath):
            ranked = sorted(attention, key=attention.__getitem__, reverse=True)
            keep = ranked[: check_int("keep", keep, 1)]
        positions = positions_of(keep, self.metapaths)
        self.conv.keep(positions)
        if self.alignment:
            self.alignment.present = self.alignment.present[positions]
        return self

    def _presence(self) -> Tensor:
        encoded = map(self.conv.encoded_types, self.metapaths)
        return torch.tensor(
            [[t in types for t in self.node_types] for types in encoded]
        )
