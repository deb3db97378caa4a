"""Multiplies a stack out into a model."""

from collections.abc import Sequence

import torch

from pyg_metapath.metapath import MetaPath, node_types_of
from pyg_metapath.nn.solved import Reading, SolvedGraphMSE, Weights
from pyg_metapath.solver.probe import Probe
from pyg_metapath.solver.stack import Stack
from pyg_metapath.solver.tails import TAIL_VIEWS


def refit(stack: Stack, probe: Probe) -> Stack:
    """Fits the experts of `stack` to the roots of `probe`, and keeps their weights."""
    choice: dict[Reading, list[float]] = {}
    positions: dict[MetaPath, set[int]] = {}
    for reading, penalty, *_ in stack.experts:
        choice.setdefault(reading, []).append(penalty)
        if reading.metapath is not None:
            positions.setdefault(reading.metapath, set()).add(reading.position)
    experts = probe.root_experts(choice, keep_weights=True)
    ordered = {path: sorted(places) for path, places in positions.items()}
    for some in probe.experts(ordered, choice, keep_weights=True).values():
        experts += some
    return Stack(experts, probe)


@torch.no_grad()
def assemble(stack: Stack, probe: Probe, paths: Sequence[MetaPath]) -> SolvedGraphMSE:
    """`stack` must come from :func:`refit`, and use no paths but `paths`."""
    merged: dict[Reading, Weights] = {}
    bias = stack.bias.clone()
    for expert, weight in zip(stack.experts, stack.weight, strict=True):
        reading, own = expert.reading, expert.weights
        assert own is not None
        if reading.view in TAIL_VIEWS:  # Both kinds have rows for the same nodes.
            reading = reading._replace(view=TAIL_VIEWS[0])
        own.weight.mul_(weight)
        if merged.setdefault(reading, own) is not own:
            merged[reading].weight.add_(own.weight)
        if reading.view == "presence":  # Its offset is for roots without instances too.
            bias -= weight * expert.offset
        elif reading.view in TAIL_VIEWS:  # So a new node, with no row, adds nothing.
            merged[reading].weight.sub_(weight * expert.offset)
        else:
            merged[reading].offset.add_(weight * expert.offset)

    views = [view for t in node_types_of(paths) if (view := probe.reader.views.get(t))]
    model = SolvedGraphMSE(paths, len(bias), views, [*merged.values()])
    model.bias.copy_(bias)
    sizes = stack.sizes()
    if (size := torch.tensor([sizes.get(path, 0.0) for path in paths])).sum() > 0:
        model.share.copy_(size / size.sum())
    return model.to(model.bias.dtype).eval()
