"""The GraphMSE layer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import Linear
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.resolver import activation_resolver

from pyg_metapath.checks import check_choice, check_int, check_rate
from pyg_metapath.instances import Instances
from pyg_metapath.metapath import (
    MetaPath,
    MetaPathLike,
    common_root_type,
    distinct_paths,
)
from pyg_metapath.nn.dropout import dropout
from pyg_metapath.nn.encoders import HiddenEncoders, LinearEncoders, Stacked
from pyg_metapath.nn.lookup import features_of, instances_of
from pyg_metapath.nn.parallel import using_all
from pyg_metapath.nn.precision import widen
from pyg_metapath.nn.selection import PathSelection

Aggregation = Literal["sum", "mean", "sqrt"]

_COUNT_EXPONENT = {"sum": 0.0, "mean": -1.0, "sqrt": -0.5}


class GraphMSEConv(MessagePassing):
    r"""The layer of "GraphMSE: Efficient Meta-path Selection in Semantically
    Aligned Feature Space for Graph Neural Networks" (Li et al., AAAI 2021).

    .. math::
        h_v = W_1 x_v + \sum_P \alpha_P h_P(v), \qquad
        h_P(v) = \sum_{p \in S_P(v)} \mathrm{MLP}_P(x_{p_1} \| \dots \| x_{p_n})

    Each instance sends one message to its path and root, in one call of
    :meth:`propagate`, by PyG's fused route where it can. The concatenation is
    never built, and padding is never read. The weights :math:`\alpha` are frozen
    in evaluation; see :class:`~pyg_metapath.nn.selection.PathSelection`.

    Args:
        in_channels: The width of the features, for all node types or by type.
        out_channels: The width of the output.
        metapaths: Paths from one root type, as :class:`MetaPath` or triples.
        hidden_channels: The width of each encoder's hidden layer, or several
            widths. By default the encoders are linear.
        act: The activation after a hidden layer. All paths share any weights of it.
        aggr: :obj:`"sum"` as published, :obj:`"mean"` (the MEAN ablation), or
            :obj:`"sqrt"`, the sum over the square root of the count.
        intermediate: If :obj:`False`, only the last node of an instance is encoded
            (the xIN ablation).
        root_weight: Whether to add :math:`W_1 x_v`.
        count_weight: Whether :math:`h_P(v)` gains a learned vector times
            :math:`\log(1 + |S_P(v)|)`. That gives a mean back the count it loses.
        dropout: Applied to :math:`x_v` and to the input of each encoder's last layer.
    """

    SUPPORTS_FUSED_EDGE_INDEX = True

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metapaths: Iterable[MetaPathLike] | MetaPath,
        hidden_channels: int | Sequence[int] = (),
        *,
        act: Any = "sigmoid",
        aggr: Aggregation = "sum",
        intermediate: bool = True,
        root_weight: bool = True,
        count_weight: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(aggr="sum")
        check_choice("aggr", aggr, _COUNT_EXPONENT)
        if not isinstance(hidden_channels, Sequence):
            hidden_channels = [hidden_channels]
        hidden = [check_int("hidden_channels", width, 1) for width in hidden_channels]

        self.metapaths = distinct_paths(metapaths)
        self.root_type = common_root_type(self.metapaths)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.intermediate = intermediate
        self.dropout = check_rate("dropout", dropout)

        used = [t for path in self.metapaths for t in self.encoded_types(path)]
        self.in_channels = _widths(in_channels, used + [self.root_type] * root_weight)
        self.encoders = (HiddenEncoders if hidden else LinearEncoders)(
            [self.encoded_types(path) for path in self.metapaths],
            self.in_channels,
            [*hidden, out_channels],
            activation_resolver(act),
            dropout,
            _COUNT_EXPONENT[aggr],
            count_weight,
        )
        self.lin_root = (
            Linear(self.in_channels[self.root_type], out_channels, bias=False)
            if root_weight
            else None
        )
        self.selection = PathSelection(out_channels, len(self.metapaths))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for module in [self.encoders, self.lin_root, self.selection]:
            if module is not None:
                module.reset_parameters()

    def encoded_types(self, path: MetaPath) -> tuple[str, ...]:
        r"""Returns the types of the trailing nodes that the encoder of a path reads."""
        return path.node_types[1 if self.intermediate else -1 :]

    def forward(
        self,
        x_dict: Mapping[str, Tensor],
        instances: Mapping[MetaPath, Instances],
        return_paths: bool = False,
    ) -> Any:
        r"""Returns :math:`h_v`, of shape :obj:`[num_roots, out_channels]`.

        Args:
            x_dict: The features of the nodes that :obj:`instances` number: those of
                a batch, or of the whole graph for a sampler's output. They may be
                sparse COO tensors.
            instances: The instances of each of the layer's paths.
            return_paths: Whether to also return :math:`h_P(v)`, of shape
                :obj:`[num_roots, num_paths, out_channels]`.
        """
        xs, stacked = self._read(x_dict, instances)
        if torch.compiler.is_compiling():  # PyG runs no hooks there either.
            total = self.encoders.encode_padded(xs, stacked)
            encoded = self.encoders.finish(total, stacked.count)
        else:
            encoded = self._pass_messages(xs, stacked)
        paths, found = encoded.transpose(0, 1), stacked.found[0]

        if self.lin_root is None:
            root = paths.new_zeros(len(paths), self.out_channels)
        else:
            x = self._features(x_dict, self.root_type, found.column_size(0))
            x = x.index_select(0, found.roots).to_dense()
            root = self.lin_root(dropout(x, self.dropout, self.training))
        out = root + (self.selection(root, paths).view(-1, 1, 1) * encoded).sum(dim=0)
        out = using_all(self, out)
        return (out, paths) if return_paths else out

    def encode_instances(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> list[Tensor]:
        r"""Returns, for each path, what each packed instance adds to :math:`h_P(v)`."""
        xs, stacked = self._read(x_dict, instances)
        each, out = self.encoders.encode_each(xs, stacked), []
        for i, found in enumerate(stacked.found):
            # What the root would get if all its instances were this one.
            count = found.count[found.batch].unsqueeze(1)
            whole = self.encoders.finish((each[i] * count)[None], count.T, i)
            out.append(whole[0] / count)
        return out

    def _read(
        self, x_dict: Mapping[str, Tensor], instances: Mapping[MetaPath, Instances]
    ) -> tuple[list[Tensor], Stacked]:
        used, xs = [instances_of(instances, path) for path in self.metapaths], {}
        for path, found in zip(self.metapaths, used, strict=True):
            if found.node_types != path.node_types:
                raise ValueError(
                    f"GraphMSE encodes whole instances, but '{path}' has only its "
                    f"end nodes; sample it with a MetaPathSampler"
                )
            for i in range(-len(self.encoded_types(path)), 0):
                node_type = found.node_types[i]
                xs[node_type] = self._features(x_dict, node_type, found.column_size(i))
        return [xs[t] for t in self.encoders.slots.by_type], Stacked.of(used)

    def _pass_messages(self, xs: list[Tensor], stacked: Stacked) -> Tensor:
        size = sum(stacked.sizes), stacked.count.numel()
        source = torch.arange(size[0], device=stacked.ptr.device)
        edge_index = torch.stack([source, stacked.owners])
        if self.encoders.can_fuse:  # A sorted EdgeIndex selects the fused route.
            edge_index = EdgeIndex(edge_index, sparse_size=size, sort_order="col")
        # propagate_type: (xs: list[Tensor], stacked: Stacked)
        return self.propagate(edge_index, xs=xs, stacked=stacked, size=size)

    def message(self, xs: list[Tensor], stacked: Stacked) -> Tensor:
        return widen(torch.cat(self.encoders.encode_each(xs, stacked)))

    def message_and_aggregate(
        self, edge_index: Tensor, xs: list[Tensor], stacked: Stacked
    ) -> Tensor:
        return self.encoders.encode_sums(xs, stacked).flatten(0, 1)

    def update(self, inputs: Tensor, stacked: Stacked) -> Tensor:
        return self.encoders.finish(
            inputs.unflatten(0, stacked.count.shape), stacked.count
        )

    def keep(self, positions: Sequence[int]) -> None:
        r"""Drops all paths but those at :obj:`positions` in :attr:`metapaths`.

        The remaining weights are scaled up to sum to one, and their encoders are
        scaled down to match, so each kept path adds to :math:`h_v` what it did.
        """
        self.metapaths = tuple(self.metapaths[i] for i in positions)
        weight = self.selection.weight[list(positions)]
        weight = weight.clamp(min=torch.finfo(weight.dtype).tiny)
        self.selection.weight = weight / weight.sum()
        self.encoders.keep(positions, weight.sum())

    def _features(
        self, x_dict: Mapping[str, Tensor], node_type: str, num_nodes: int
    ) -> Tensor:
        return features_of(x_dict, node_type, num_nodes, self.in_channels[node_type])

    def __repr__(self) -> str:
        return (
            f"GraphMSEConv({self.in_channels}, {self.out_channels}, "
            f"num_metapaths={len(self.metapaths)})"
        )


def _widths(in_channels: int | Mapping[str, int], used: list[str]) -> dict[str, int]:
    if not isinstance(in_channels, Mapping):
        in_channels = dict.fromkeys(used, in_channels)
    if missing := [t for t in used if t not in in_channels]:
        raise ValueError(f"'in_channels' has no entry for '{missing[0]}'")
    return {t: check_int("in_channels", in_channels[t], 1) for t in used}
