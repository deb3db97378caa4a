"""Looks for what only a hidden layer over whole instances can learn."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_metapath.instances import Instances
from pyg_metapath.metapath import MetaPath
from pyg_metapath.sampler.base import in_parts
from pyg_metapath.solver.design import Design
from pyg_metapath.solver.probe import Probe
from pyg_metapath.solver.ridge import resemblance

_LEAST_SCORE = 6.0
_ROOTS_PER_PASS = 256


def find_interactions(
    probe: Probe, paths: Sequence[MetaPath], errors: Tensor
) -> list[MetaPath]:
    """Returns the paths along which products of two nodes' features bear on `errors`.
    Types with many features are passed over: their products would be too many."""
    narrow = {t for t, view in probe.reader.views.items() if view.has_hidden}
    errors = errors[: len(probe.train)] - errors[: len(probe.train)].mean(dim=0)
    found = []
    for path in paths:
        places = [i for i, t in enumerate(path.node_types) if i > 0 and t in narrow]
        if len(places) > 1 and _score(probe, path, places, errors) > _LEAST_SCORE:
            found.append(path)
    return found


def _score(probe: Probe, path: MetaPath, places: list[int], errors: Tensor) -> float:
    """Scores the mean product of the features at each pair of `places`."""
    sample = partial(probe.sampler([path]).sample, seed=probe.seeds[0], relabel=True)
    present, products = [], []
    for part in in_parts(sample, probe.train, _ROOTS_PER_PASS):
        xs = [_features(probe, part[path], place) for place in places]
        count = part[path].count
        divisor = count.clamp(min=1).unsqueeze(1)
        products.append(
            [(a.mT @ b).flatten(1) / divisor for a, b in combinations(xs, 2)]
        )
        present.append(count.sign().float())
    designs = (
        Design(torch.cat(parts), torch.cat(present), probe.weight)
        for parts in zip(*products, strict=True)
    )
    return max((resemblance(d, [errors])[0] for d in designs if d.variance), default=0)


def _features(probe: Probe, found: Instances, position: int) -> Tensor:
    """Returns `[num_roots, K, channels]`, with zeros in the padding."""
    nodes = found.graph_ids(torch.arange(found.num_nodes[position]), position)
    x = probe.reader.features(found.node_types[position], nodes, hidden=False)
    assert isinstance(x, Tensor)
    return F.embedding(found.index[:, :, position] + 1, F.pad(x.float(), (0, 0, 1, 0)))
