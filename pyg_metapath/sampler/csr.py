"""The index of one relation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch_geometric.data import HeteroData

from pyg_metapath import _C, graph
from pyg_metapath.graph import EdgeType


class Csr(NamedTuple):
    """Outgoing edges, with each row ordered by neighbour and then by edge id.

    The arrays are our own, so later changes to the graph cannot reach them.
    """

    rowptr: NDArray[np.int64]
    col: NDArray[np.int32]
    edge_id: NDArray[np.int64] | None
    max_degree: int


def build_csr(
    data: HeteroData,
    hop: EdgeType,
    edge_ids: bool,
    num_threads: int,
    transposed: bool = False,
) -> Csr:
    edges = graph.read_edges(data, hop)
    src, _, dst = hop
    if transposed:
        edges, src, dst = edges.reversed(), dst, src
    shape = graph.count_nodes(data, src), graph.count_nodes(data, dst)
    try:
        csr = Csr(*_C.index_edges(*edges, *shape, edge_ids, num_threads))
    except IndexError as error:
        raise IndexError(
            f"In the edges of {graph.stored_type(data, hop)}, {error}; the graph has "
            f"{shape[0]} '{src}' and {shape[1]} '{dst}' nodes. Number the nodes of "
            f"each type from 0, or correct its 'num_nodes'"
        ) from None
    if csr.max_degree >= _C.UNBOUNDED:
        raise ValueError(f"A node has 2^31 - 1 or more {hop} edges, which is the limit")
    return csr
