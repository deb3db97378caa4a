"""Turns where instances are into the inputs of regressions."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array, diags_array
from torch import Tensor

from pyg_metapath.graph import EdgeType
from pyg_metapath.index.csr import Csr
from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.solved import Reading, View, Weights
from pyg_metapath.nn.views import FeatureViews
from pyg_metapath.rows import CsrRows, Rows
from pyg_metapath.solver.design import Design, Sparse
from pyg_metapath.solver.pooling import Pool
from pyg_metapath.solver.tails import TAIL_VIEWS, Tails

_VALUES_PER_PASS = 2**22
_MAX_TABLE_VALUES, _MAX_WORD_ENTRIES = 2**26, 2**24
_NO_IDS = torch.empty(0, dtype=torch.int64)


class Inputs(NamedTuple):
    """A design, and how the model would read it given its coefficients."""

    reading: Reading
    design: Design
    weights: Callable[[Tensor], Weights]


class Reader:
    """Reads features, identities and training labels.

    Args:
        x_dict: The features, by type.
        index: The relations.
        target: The type of the roots.
        known: The ascending ids of the training nodes. No other label comes here.
        labels: Their labels, as a 0/1 matrix.
        scaled: Whether to scale the features.
        node_ids: Whether to read identities and labels.
    """

    def __init__(
        self,
        x_dict: Mapping[str, Tensor],
        index: Mapping[EdgeType, Csr],
        target: str,
        known: Tensor,
        labels: Tensor,
        scaled: bool,
        node_ids: bool,
    ) -> None:
        self.target, self._node_ids = target, node_ids
        self._labels = Weights(Reading(None, 0, "labels"), labels, known)
        self._rows = {node_type: Rows(x) for node_type, x in x_dict.items()}
        self.views = {}
        for node_type, x in x_dict.items():
            self.views[node_type] = FeatureViews(node_type, x.shape[1:].numel(), scaled)
            self.views[node_type].fit(x)
        self.tails = Tails(index, x_dict, self.views, labels.size(1))

    def features(self, node_type: str, nodes: Tensor, hidden: bool) -> Tensor | CsrRows:
        return self.views[node_type](self._rows[node_type].select(nodes).cpu(), hidden)

    def readings(self, path: MetaPath | None, pool: Pool) -> Iterator[list[Reading]]:
        """Yields groups of readings that differ only in their kind of mean."""
        for position, reach in pool.reach.items():
            if len(reach.nodes) == 0:
                return
            means = pool.distinct_means(position)
            for view in self._views_of(path, position, len(reach.nodes)):
                yield [Reading(path, position, view, mean) for mean in means]
        if path is not None:
            yield [Reading(path, len(path), "count")]
            yield [Reading(path, len(path), "presence")]

    def inputs(
        self,
        reading: Reading,
        pool: Pool,
        roots: Tensor,
        weight: Tensor,
        withheld: Tensor = _NO_IDS,
    ) -> Inputs:
        """The nodes `withheld` count as unlabelled."""
        position, view = reading.position, reading.view
        if view in ("count", "presence"):
            value = pool.log_count if view == "count" else pool.present
            total = pool.present if view == "count" else torch.ones_like(value)
            design = Design(value[:, None], total, weight)
            return Inputs(reading, design, lambda w: Weights(reading, w, _NO_IDS))
        shares, nodes = pool.shares(position, reading.mean), pool.reach[position].nodes
        if view == "labels":
            shares = _without_own(shares, nodes, roots)
        matrix, weights = self._read(reading, shares, nodes, withheld)
        total = torch.from_numpy(shares @ np.ones(len(nodes), np.float32))
        return Inputs(reading, Design(matrix, total, weight), weights)

    def _views_of(
        self, path: MetaPath | None, position: int, num_nodes: int
    ) -> Iterator[View]:
        node_type = Reading(path, position, "ids").node_type(self.target)
        if node_type in self.views:
            yield "features"
            if self.views[node_type].has_hidden:
                yield "hidden"
        if path is not None and self._node_ids:
            if num_nodes * self._labels.weight.size(1) <= _MAX_TABLE_VALUES:
                yield "ids"
            if node_type == self.target:
                yield "labels"

    def _read(
        self, reading: Reading, matrix: csc_array, nodes: Tensor, withheld: Tensor
    ) -> tuple[Tensor | Sparse, Callable[[Tensor], Weights]]:
        path, position, view, _ = reading
        if view == "ids":
            return matrix, lambda w: Weights(reading, w, nodes)
        if view == "labels":
            labels, known = self._labels.weight.detach(), self._labels.ids
            shown = self._labels.look_up(nodes) * ~torch.isin(nodes, withheld)[:, None]
            mean = torch.from_numpy(matrix @ shown.numpy())
            return mean, lambda w: Weights(reading, labels @ w, known)
        if path is not None and view in TAIL_VIEWS:
            table = self.tails.table(path.edge_types[position:], view == "walks")
            mean = torch.from_numpy(matrix @ table[nodes.numpy()])
            even = torch.cat(
                [_evening(mean[:, :-1]), 1 / (mean[:, -1:].mean(0) + 1e-30)]
            )
            ids = torch.from_numpy(np.flatnonzero(table[:, -1]))
            as_ids = reading._replace(view="ids")
            return mean * even, lambda w: Weights(
                as_ids, torch.from_numpy(table)[ids] * even @ w, ids
            )
        node_type = reading.node_type(self.target)
        mean = self._mean_features(node_type, matrix, nodes, view == "hidden")
        scale = torch.ones(mean.shape[1], dtype=torch.float32)
        if isinstance(mean, Tensor) and view == "features":
            mean = mean * (scale := _evening(mean))
        return mean, lambda w: Weights(reading, scale.unsqueeze(1) * w, _NO_IDS)

    def _mean_features(
        self, node_type: str, shares: csc_array, nodes: Tensor, hidden: bool
    ) -> Tensor | Sparse:
        view = self.views[node_type]
        if view.features.is_bag:
            ptr, col, value = self.features(node_type, nodes, hidden)
            parts = value.float().numpy(), col.int().numpy(), ptr.int().numpy()
            words = csr_array(parts, shape=(len(nodes), view.channels))
            return shares.tocsr() @ _commonest(words, shares)
        step = max(
            1, _VALUES_PER_PASS // (len(view.phase) if hidden else view.channels)
        )
        total = 0
        for start in range(0, len(nodes), step):
            x = self.features(node_type, nodes[start : start + step], hidden)
            part = shares if len(nodes) <= step else shares[:, start : start + step]
            total += part @ np.asarray(x, np.float32)
        return torch.from_numpy(total)


def _commonest(words: csr_array, shares: csc_array) -> csr_array:
    """Drops rare words, if the roots would have too many entries with them."""
    limit = _MAX_WORD_ENTRIES // shares.shape[0]
    entries = np.diff(shares.indptr).astype(np.int64) @ np.diff(words.indptr)
    if words.shape[1] > limit and entries > _MAX_WORD_ENTRIES:
        uses = np.bincount(words.indices, minlength=words.shape[1])
        words = words @ diags_array(uses > np.sort(uses)[-limit - 1], dtype=np.float32)
    return words


def _without_own(shares: csc_array, nodes: Tensor, roots: Tensor) -> csc_array:
    shares = shares.copy()
    node = nodes.numpy().repeat(np.diff(shares.indptr))
    shares.data[node == roots.numpy()[shares.indices]] = 0
    return shares


def _evening(mean: Tensor) -> Tensor:
    """Returns factors that nearly even out the deviations of the columns, so that
    outliers do not hide a column, nor rounding errors become one."""
    deviation = mean.std(dim=0, correction=0)
    return 1 / (deviation + 0.1 * deviation.square().mean().sqrt() + 1e-30)
