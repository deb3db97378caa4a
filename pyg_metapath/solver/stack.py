"""Combines experts by what they predict for the roots that they left out."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pyg_metapath.blend import Option, blend, blend_each
from pyg_metapath.metapath import MetaPath
from pyg_metapath.solver.probe import Expert, Probe


class Stack:
    """The best non-negative mixture of `experts`, less those that it does not use.

    One joint regression would let a strong, simple input (a venue) explain the
    training labels before a weak, wide one (words) had learnt anything. Fitted apart,
    each learns all that it can.

    Attributes:
        loss: The mean loss of the training roots.
        total: Its sum, in nats.
        errors: Their labels less their probabilities.
        held_out: The logits of the other roots.
    """

    def __init__(self, experts: Sequence[Expert], probe: Probe) -> None:
        self._probe = probe
        task, y = probe.task, probe.y
        weight, bias, logits, losses = (
            part[0] for part in blend(self._left_out(experts)[None], task, y)
        )
        self.experts = [e for e, w in zip(experts, weight, strict=True) if w > 0]
        self.weight, self.bias, self._logits = weight[weight > 0], bias, logits
        self.loss = float(task.loss(logits, y))
        self.total = float(losses.sum())
        self.errors = task.indicators(y) - task.probabilities(logits)
        self.held_out = bias + self._mix(self.experts, self.weight)[len(y) :]

    def sizes(self) -> dict[MetaPath, float]:
        """Returns by how much the logits from each of the used paths vary."""
        logits: dict[MetaPath, Tensor] = {}
        for expert, weight in zip(self.experts, self.weight, strict=True):
            if (path := expert.reading.metapath) is not None:
                logits[path] = logits.get(path, 0) + weight * expert.left_out
        return {path: float(part.norm()) for path, part in logits.items()}

    def gains(self, options: Sequence[Sequence[Expert]]) -> Tensor:
        """Returns by how much each group of experts would lower the total loss."""
        base = (self._logits - self.bias)[None]
        mixtures = self._blend_each(base, [[], *options])
        losses = torch.stack([mixture.losses.sum() for mixture in mixtures])
        return losses[0] - losses[1:]

    def alone(self, options: Sequence[Sequence[Expert]]) -> list[Tensor]:
        """Returns what each group, mixed by itself, adds to the logits of all roots."""
        mixtures = self._blend_each(self._left_out([]), options)
        return [*map(self._mix, options, (mixture.weight for mixture in mixtures))]

    def _blend_each(
        self, base: Tensor, options: Sequence[Sequence[Expert]]
    ) -> list[Option]:
        terms = [self._left_out(experts) for experts in options]
        return blend_each(base, terms, self._probe.task, self._probe.y)

    def _left_out(self, experts: Sequence[Expert]) -> Tensor:
        if not experts:
            return self._probe.targets.new_empty(0, *self._probe.targets.shape)
        return torch.stack([expert.left_out for expert in experts])

    def _mix(self, experts: Sequence[Expert], weights: Tensor) -> Tensor:
        targets = self._probe.targets
        zeros = targets.new_zeros(len(self._probe.roots), targets.size(1))
        parts = (
            w * torch.cat([e.left_out, e.held_out])
            for e, w in zip(experts, weights, strict=False)
        )
        return sum(parts, zeros)
