"""Looks for what only a hidden layer over whole instances can learn."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import torch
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
    places = {
        path: [i for i, t in enumerate(path.node_types) if i > 0 and t in narrow]
        for path in paths
    }
    errors = errors[: len(probe.train)] - errors[: len(probe.train)].mean(dim=0)
    found = []
    for path in (path for path in paths if len(places[path]) > 1):
        sample = partial(
            probe.sampler([path]).sample, seed=probe.seeds[0], relabel=True
        )
        parts = [part[path] for part in in_parts(sample, probe.train, _ROOTS_PER_PASS)]
        present = torch.cat([part.count.sign() for part in parts]).float()
        for pair in combinations(places[path], 2):
            products = torch.cat([_mean_product(probe, part, *pair) for part in parts])
            design = Design(products, present, probe.weight)
            if design.variance and resemblance(design, [errors])[0] > _LEAST_SCORE:
                found.append(path)
                break
    return found


def _mean_product(probe: Probe, found: Instances, first: int, second: int) -> Tensor:
    def features(position: int) -> Tensor:
        nodes = found.graph_ids(torch.arange(found.num_nodes[position]), position)
        x = probe.reader.features(found.node_types[position], nodes, hidden=False)
        assert isinstance(x, Tensor)
        return x.float()[found.index[:, :, position]] * found.mask.unsqueeze(2)

    total = features(first).transpose(1, 2) @ features(second)
    return total.flatten(1) / found.count.clamp(min=1).unsqueeze(1)
