"""What a model reads for each node type: its features, or a learned table."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, ModuleList, Parameter

from pyg_metapath.checks import check_int
from pyg_metapath.instances import Instances
from pyg_metapath.nn.features import Features


class NodeInputs(Module):
    r"""Turns the features of some node types into inputs for all of them.

    Args:
        node_types: The types to provide for.
        in_channels: The width of the features of each type that has any.
        num_nodes: The size of each type without features.
        embedding_channels: The width of their embeddings.
        scale: Whether :meth:`fit_scalers` adapts to the features.
    """

    def __init__(
        self,
        node_types: Sequence[str],
        in_channels: Mapping[str, int],
        num_nodes: Mapping[str, int],
        embedding_channels: int,
        scale: bool,
    ) -> None:
        super().__init__()
        if not isinstance(in_channels, Mapping):
            raise TypeError(
                f"'in_channels' must map node types to widths (got {in_channels!r})"
            )
        self.out_channels = {
            t: check_int("in_channels", in_channels.get(t, embedding_channels), 1)
            for t in node_types
        }
        self.embedded_types = [t for t in node_types if t not in in_channels]
        self.sources = ModuleList()  # A ModuleDict would restrict the types' names.
        for node_type, width in self.out_channels.items():
            if node_type in in_channels:
                self.sources.append(Features(node_type, width, scale))
            elif node_type in num_nodes:
                self.sources.append(_Embedding(num_nodes[node_type], width))
            else:
                raise ValueError(
                    f"'{node_type}' has no features in 'in_channels'; give its size "
                    f"in 'num_nodes' to learn embeddings for it"
                )

    def reset_parameters(self) -> None:
        for table in self.parameters():
            torch.nn.init.zeros_(table)

    def fit_scalers(self, x_dict: Mapping[str, Tensor]) -> None:
        for node_type, source in zip(self.out_channels, self.sources, strict=True):
            if isinstance(source, Features):
                source.fit(x_dict[node_type])

    def forward(
        self, x_dict: Mapping[str, Tensor], instances: Sequence[Instances]
    ) -> dict[str, Tensor]:
        r"""Returns one row for each node that :obj:`instances` can refer to."""
        places = {
            node_type: (found, position)
            for found in instances
            for position, node_type in enumerate(found.node_types)
        }
        out = {}
        for node_type, source in zip(self.out_channels, self.sources, strict=True):
            if node_type not in places:
                continue
            if isinstance(source, _Embedding):
                out[node_type] = source(*places[node_type])
            elif isinstance(source, Features) and node_type in x_dict:
                out[node_type] = source.keeping_sparse(x_dict[node_type])
        return out


class _Embedding(Module):
    """Starts at zero, so a node that training never saw has the zero vector, as
    does one that was appended to the graph later."""

    def __init__(self, num_nodes: int, channels: int) -> None:
        super().__init__()
        self.weight = Parameter(torch.zeros(num_nodes, channels))

    def forward(self, found: Instances, position: int) -> Tensor:
        if found.n_id is not None:
            return look_up(self.weight, found.n_id[position])
        return extend(self.weight, found.column_size(position))


def extend(table: Tensor, num_nodes: int) -> Tensor:
    """Adds rows of zeros for the nodes that were appended to the graph."""
    if num_nodes < len(table):
        raise ValueError(
            f"The model has weights for {len(table):,} nodes of a type that now has "
            f"{num_nodes:,}; nodes may be appended, but not removed or renumbered"
        )
    return (
        table
        if num_nodes == len(table)
        else F.pad(table, (0, 0, 0, num_nodes - len(table)))
    )


def look_up(table: Tensor, ids: Tensor) -> Tensor:
    """Returns the rows of `table`, and zeros for ids beyond it."""
    if len(table) == 0:
        return F.pad(table, (0, 0, 0, len(ids)))
    rows = table.index_select(0, ids.clamp(max=len(table) - 1))
    return rows * (ids < len(table)).unsqueeze(1)
