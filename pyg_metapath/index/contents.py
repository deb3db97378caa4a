"""What an index holds beside the edges: their ids, weights and times."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.arrays import as_times
from pyg_metapath.files import digest
from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr, build_csr


@dataclass(frozen=True)
class Contents:
    """The options of that name of `MetaPathSampler`."""

    edge_ids: bool = False
    weight_attr: str | None = None
    time_attr: str | None = None

    def build(
        self, data: HeteroData, hops: Collection[EdgeType], num_threads: int
    ) -> dict[EdgeType, Csr]:
        self._check_present(data)
        return {hop: self._build_hop(data, hop, num_threads) for hop in hops}

    def fingerprint(self, data: HeteroData, hop: EdgeType) -> str:
        """Hashes all that the index of `hop` is built from."""
        sizes = np.array([graph.count_nodes(data, t) for t in hop[::2]])
        edges = graph.read_edges(data, hop)
        values = self._weights(data, hop), *self._times(data, hop)
        present = np.array([value is not None for value in values])
        parts = [sizes, *edges, present, *(v for v in values if v is not None)]
        return digest(parts, widen=True)

    def _build_hop(self, data: HeteroData, hop: EdgeType, num_threads: int) -> Csr:
        weight = self._weights(data, hop)
        edge_time, node_time = self._times(data, hop)
        if weight is None and edge_time is None and node_time is None:
            return build_csr(data, hop, self.edge_ids, num_threads)

        csr = build_csr(data, hop, True, num_threads)
        assert csr.edge_id is not None
        for time, at in ((edge_time, csr.edge_id), (node_time, csr.col)):
            if time is not None:
                time = time[at]
                csr.time = time if csr.time is None else np.maximum(time, csr.time)
        if csr.time is not None:
            _C.order_by_time(csr.rowptr, csr.col, csr.edge_id, csr.time, num_threads)
        if weight is not None:
            csr.weight = weight[csr.edge_id]
            csr.weight_sum = _C.sum_within_rows(csr.rowptr, csr.weight, num_threads)
            if csr.weight.min(initial=0) < 0 or not np.isfinite(csr.weight_sum).all():
                raise ValueError(
                    f"'{self.weight_attr}' of {graph.stored_type(data, hop)} must be "
                    f"finite and not negative"
                )
        if not self.edge_ids:
            csr.edge_id = None
        return csr

    def _weights(self, data: HeteroData, hop: EdgeType) -> NDArray[np.float64] | None:
        weight = graph.read_weights(data, hop, self.weight_attr)
        if weight is None and self.weight_attr is not None:
            _refuse_bare_mirror(data, hop, self.weight_attr, "ignore the weights")
        return weight

    def _times(self, data: HeteroData, hop: EdgeType) -> list[NDArray[np.int64] | None]:
        """Returns the times of a hop's edges, and of the nodes that it leads to."""
        edge_time = graph.read_edge_values(data, hop, self.time_attr)
        if edge_time is not None:
            edge_time = as_times(f"'{self.time_attr}' of {hop}", edge_time)
        elif self.time_attr is not None:
            _refuse_bare_mirror(data, hop, self.time_attr, "show the future")
        return [edge_time, graph.read_node_times(data, hop[2], self.time_attr)]

    def _check_present(self, data: HeteroData) -> None:
        for option, stores in [
            ("weight_attr", data.edge_stores),
            ("time_attr", data.edge_stores + data.node_stores),
        ]:
            name = getattr(self, option)
            if name is not None and all(
                graph.edge_attribute(store, name) is None for store in stores
            ):
                where = "edges" if option == "weight_attr" else "nodes or edges"
                raise ValueError(f"'{option}' is {name!r}, but no {where} have that")


def _refuse_bare_mirror(data: HeteroData, hop: EdgeType, name: str, harm: str) -> None:
    """`hop` lacks the attribute `name`, and so must each relation that it mirrors."""
    stored = graph.stored_type(data, hop)
    for other in graph.edge_types(data):
        if graph.edge_attribute(data[other], name) is not None and (
            graph.are_namesakes(stored, other) or graph.are_mirrors(data, stored, other)
        ):
            raise ValueError(
                f"{stored} mirrors {other} but lacks its '{name}', so it would {harm}; "
                f"give it those values too"
            )
