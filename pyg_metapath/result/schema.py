"""What a trained model needs of a graph."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from torch_geometric.data import HeteroData

from pyg_metapath import graph
from pyg_metapath.checks import check_int
from pyg_metapath.graph import EdgeType
from pyg_metapath.metapath import MetaPath, hops_of, node_types_of
from pyg_metapath.train.problem import Fitted


class Schema(NamedTuple):
    """The part of a graph that a model was built for.

    Attributes:
        hops: The relations on its paths.
        widths: The number of features of each type that it reads, zero for none.
        sizes: The number of nodes of each type for whose nodes it has weights.
    """

    hops: Sequence[EdgeType]
    widths: dict[str, int]
    sizes: dict[str, int]

    @classmethod
    def of(cls, fitted: Fitted, data: HeteroData) -> Self:
        read = fitted.recipe.feature_types(node_types_of(fitted.built_for))
        sizes = {t: graph.count_nodes(data, t) for t in fitted.model.transductive_types}
        return cls(hops_of(fitted.built_for), _widths(data, read), sizes)

    @classmethod
    def decode(cls, saved: Mapping[str, Any]) -> Self:
        """Reads the JSON of `_asdict`."""
        hops = [MetaPath([hop]).edge_types[0] for hop in saved["hops"]]
        widths, sizes = (
            {t: check_int(name, count, 0) for t, count in saved[name].items()}
            for name in ("widths", "sizes")
        )
        return cls(hops, widths, sizes)

    def check(self, data: HeteroData) -> None:
        """Raises `ValueError`, naming all differences. Additions are no difference."""
        graph.check_graph(data)
        if differences := self._missing(data) + self._changed(data):
            raise ValueError(
                f"The graph does not suit the model: {'; '.join(differences)}"
            )

    def _missing(self, data: HeteroData) -> list[str]:
        stored, present = graph.edge_types(data), graph.node_types(data)
        walkable = {*stored, *map(graph.reverse_hop, stored)}
        types = graph.end_types(self.hops)
        return [f"it has no node type '{t}'" for t in types if t not in present] + [
            f"it has no relation {hop}"
            for hop in self.hops
            if hop not in walkable and {*hop[::2]} <= {*present}
        ]

    def _changed(self, data: HeteroData) -> list[str]:
        present = graph.node_types(data)
        differences = [
            f"'{t}' has {width or 'no'} features, but had {self.widths[t] or 'none'}"
            for t, width in _widths(
                data, [t for t in self.widths if t in present]
            ).items()
            if width != self.widths[t]
        ]
        return differences + [
            f"it has {count:,} '{t}' nodes, but had {size:,} (nodes may be appended, "
            f"but not removed or renumbered)"
            for t, size in self.sizes.items()
            if t in present and (count := graph.count_nodes(data, t)) < size
        ]


def _widths(data: HeteroData, types: Sequence[str]) -> dict[str, int]:
    x_dict = graph.read_features(data, types)
    return {t: x_dict[t].shape[1:].numel() if t in x_dict else 0 for t in types}
