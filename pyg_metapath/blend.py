"""Finds the best non-negative mixture of several predictions."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pyg_metapath.task import Task

# Gaussian priors, which keep the weights finite where the labels are few.
_WEIGHT_PENALTY, _BIAS_PENALTY = 0.1, 0.01
_FEW_NODES = 10
_MAX_VALUES = 2**23
_MAX_STEPS, _TOLERANCE = 200, 1e-6

_thread_pools = cache(ThreadpoolController)


class Blend(NamedTuple):
    """Each tensor has a row for each problem."""

    weight: Tensor
    bias: Tensor
    logits: Tensor
    losses: Tensor  # Of each node.


class Option(NamedTuple):
    """The weights of one mixture, and the loss of each node."""

    weight: Tensor
    losses: Tensor


def blend(terms: Tensor, task: Task, y: Tensor) -> Blend:
    """Minimises the loss of `bias + Σ weight * term`, for several problems at once.

    Args:
        terms: Of shape `[num_problems, num_terms, num_nodes, num_classes]`.
        task: Defines the loss.
        y: The labels of the nodes.
    """
    from scipy.optimize import Bounds, minimize  # Slow to import.

    num_problems, num_terms, _, num_classes = terms.shape
    flat = terms.flatten(2).float()
    # Terms of one size make the problem well-conditioned.
    unit = flat.square().mean(dim=2).sqrt().clamp(min=1e-3).reciprocal().double()

    def evaluate(point: Tensor) -> Blend:
        weight, bias = point.view(num_problems, -1).split([num_terms, num_classes], 1)
        weight = weight * unit
        mixed = (weight.float().unsqueeze(1) @ flat).view(num_problems, -1, num_classes)
        logits = mixed + bias.float().unsqueeze(1)
        return Blend(weight, bias, logits, task.node_losses(logits, y))

    def objective(values: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        point = torch.tensor(values, requires_grad=True)
        weight, bias, _, losses = evaluate(point)
        prior = (_WEIGHT_PENALTY + _FEW_NODES / len(y)) * weight.square().sum()
        prior += _BIAS_PENALTY * bias.square().sum()
        total = (losses.sum(dtype=torch.float64) + prior / 2) / len(y)
        return total.item(), torch.autograd.grad(total, point)[0].numpy()

    low = np.tile([0] * num_terms + [-np.inf] * num_classes, num_problems)
    # SciPy's idle threads would spin on the cores that torch's need.
    alone = _thread_pools().limit(limits=1, user_api="blas")
    with alone, torch.enable_grad(), torch.autocast("cpu", enabled=False):
        found = minimize(
            objective,
            np.zeros(len(low)),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(low, np.inf),
            options={"maxiter": _MAX_STEPS, "ftol": _TOLERANCE / num_problems},
        )
        return Blend(*(part.float() for part in evaluate(torch.tensor(found.x))))


def blend_each(
    base: Tensor, options: list[Tensor], task: Task, y: Tensor
) -> list[Option]:
    """Blends the terms `base` with the terms of each option in turn."""
    size = (len(base) + max(map(len, options), default=0)) * base.shape[1:].numel()
    step, results = max(1, _MAX_VALUES // max(size, 1)), list[Option]()
    for start in range(0, len(options), step):
        padded = pad_sequence(options[start : start + step], batch_first=True)
        shared = base.expand(len(padded), *base.shape)
        found = blend(torch.cat([shared, padded], dim=1), task, y)
        results += map(Option, found.weight, found.losses)
    return results


def gain_by_chance(num_options: int) -> float:
    """About how many nats the best of so many useless terms takes off the loss."""
    return 2 * math.log(max(num_options, 1) / 8)
