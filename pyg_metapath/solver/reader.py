"""Turns where instances are into the inputs of regressions."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch import Tensor

from pyg_metapath.metapath import MetaPath
from pyg_metapath.nn.solved import Reading, Weights
from pyg_metapath.nn.views import FeatureViews
from pyg_metapath.rows import CsrRows, Rows
from pyg_metapath.solver.design import Design
from pyg_metapath.solver.pooling import Pool, Reach

_VALUES_PER_PASS = 2**22
_MAX_TABLE_VALUES = 2**26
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
        target: The type of the roots.
        known: The ascending ids of the training nodes. No other label comes here.
        labels: Their labels, as a 0/1 matrix.
        scaled: Whether to scale the features.
        node_ids: Whether to read identities and labels.
    """

    def __init__(
        self,
        x_dict: Mapping[str, Tensor],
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

    def features(self, node_type: str, nodes: Tensor, hidden: bool) -> Tensor | CsrRows:
        return self.views[node_type](self._rows[node_type].select(nodes).cpu(), hidden)

    def inputs(
        self,
        path: MetaPath | None,
        pool: Pool,
        roots: Tensor,
        weight: Tensor,
        wanted: Callable[[Reading], bool],
    ) -> Iterator[Inputs]:
        """Yields each reading of `pool` that is `wanted` and that varies."""
        for reading in filter(wanted, self._readings(path, pool)):
            matrix, weights = self._read(reading, pool, roots)
            present = pool.present.clamp(min=reading.is_of_all_roots * 1.0)
            design = Design(matrix, present, weight)
            if design.variance > 0:
                yield Inputs(reading, design, weights)

    def _readings(self, path: MetaPath | None, pool: Pool) -> Iterator[Reading]:
        for position, reach in pool.reach.items():
            node_type = self._type_at(path, position)
            if len(reach.nodes) == 0:
                return
            if node_type in self.views:
                yield Reading(path, position, "features")
                if self.views[node_type].has_hidden:
                    yield Reading(path, position, "hidden")
            if path is not None and self._node_ids:
                if len(reach.nodes) * self._labels.weight.size(1) <= _MAX_TABLE_VALUES:
                    yield Reading(path, position, "ids")
                if node_type == self.target:
                    yield Reading(path, position, "labels")
        if path is not None:
            yield Reading(path, len(path), "count")
            yield Reading(path, len(path), "presence")

    def _type_at(self, path: MetaPath | None, position: int) -> str:
        return self.target if path is None else path.node_types[position]

    def _read(
        self, reading: Reading, pool: Pool, roots: Tensor
    ) -> tuple[Tensor | csr_array, Callable[[Tensor], Weights]]:
        path, position, view = reading
        if view in ("count", "presence"):
            value = pool.log_count if view == "count" else pool.present
            return value[:, None], lambda w: Weights(reading, w, _NO_IDS)
        matrix, nodes = reach = pool.reach[position]
        if view == "ids":
            return matrix.tocsr(), lambda w: Weights(reading, w, nodes)
        if view == "labels":
            labels, known = self._labels.weight.detach(), self._labels.ids
            others = _without_own(reach, roots) @ self._labels.look_up(nodes).numpy()
            return torch.from_numpy(others), lambda w: Weights(
                reading, labels @ w, known
            )
        mean = self._mean_features(
            self._type_at(path, position), reach, view == "hidden"
        )
        scale = torch.ones(mean.shape[1], dtype=torch.float32)
        if isinstance(mean, Tensor) and view == "features":
            mean = mean * (scale := _evening(mean))
        return mean, lambda w: Weights(reading, scale.unsqueeze(1) * w, _NO_IDS)

    def _mean_features(
        self, node_type: str, reach: Reach, hidden: bool
    ) -> Tensor | csr_array:
        view = self.views[node_type]
        if view.features.is_bag:
            ptr, col, value = self.features(node_type, reach.nodes, hidden)
            parts = value.float().numpy(), col.int().numpy(), ptr.int().numpy()
            words = csr_array(parts, shape=(len(reach.nodes), view.channels))
            return reach.matrix.tocsr() @ words
        step = max(
            1, _VALUES_PER_PASS // (len(view.phase) if hidden else view.channels)
        )
        total = sum(
            reach.matrix[:, start : start + step]
            @ np.asarray(
                self.features(node_type, reach.nodes[start : start + step], hidden),
                np.float32,
            )
            for start in range(0, len(reach.nodes), step)
        )
        return torch.from_numpy(total)


def _without_own(reach: Reach, roots: Tensor) -> csc_array:
    matrix = reach.matrix.copy()
    node = reach.nodes.numpy().repeat(np.diff(matrix.indptr))
    matrix.data[node == roots.numpy()[matrix.indices]] = 0
    return matrix


def _evening(mean: Tensor) -> Tensor:
    """Returns factors that nearly even out the deviations of the columns, so that
    outliers do not hide a column, nor rounding errors become one."""
    deviation = mean.std(dim=0, correction=0)
    return 1 / (deviation + 0.1 * deviation.square().mean().sqrt() + 1e-30)
