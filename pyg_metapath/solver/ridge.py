"""Ridge regression, with exact leave-one-out predictions at no further cost."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from pyg_metapath.solver.design import Design

_NUM_PROBES = 8


def ridge(
    design: Design, targets: Tensor, weight: Tensor, penalties: Sequence[float]
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each penalty, yields the coefficients, and for each training root what a
    fit without that root predicts for it beyond the others' mean.

    Args:
        design: The inputs.
        targets: Of shape `[num_roots, num_classes]`.
        weight: The weight of each root, as given to `design`.
        penalties: In units of the variance of the inputs.
    """
    root, share = weight.sqrt().unsqueeze(1), (weight / weight.sum()).unsqueeze(1)
    centred = targets - (share * targets).sum(dim=0)
    if (dense := design.dense) is not None:
        dense = root * dense
        product = dense.T @ dense
    else:
        product = design.gram().mul_(root).mul_(root.T)
    for penalty in penalties:
        penalty *= design.variance
        system = product.clone()
        system.diagonal().add_(penalty)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
        if dense is not None:
            solved = dense @ inverse
            coefficients = solved.T @ (root * centred)
            error = centred - dense @ coefficients / root
            free = 1 - (solved * dense).sum(dim=1, keepdim=True)
        else:
            dual = inverse @ (root * centred)
            coefficients = design.transposed_times(root * dual)
            error = penalty * dual / root
            free = penalty * inverse.diagonal().unsqueeze(1)
        # Each divisor is one less the root's leverage, the intercept's included.
        left_out = centred / (1 - share) - error / (free - share).clamp(min=1e-6)
        yield coefficients, left_out


def resemblance(design: Design, targets: Sequence[Tensor]) -> list[float]:
    """Tests whether roots with similar inputs have similar `targets`, in time linear
    in the inputs. Without a link, each score has mean 0 and deviation 1."""
    generator = torch.Generator().manual_seed(0)
    probes = torch.randn(design.size, _NUM_PROBES, generator=generator).sign().float()
    blocks = [probes, *targets]
    columns = torch.cat(blocks, dim=1)
    others = design.times(design.transposed_times(columns))[: design.size]
    others -= design.row_squares * columns
    probed, *products = others.split([block.size(1) for block in blocks], dim=1)
    deviation = (2 * probed.square().sum() / _NUM_PROBES).sqrt()
    return [
        float((y * product).sum() / (deviation * (y.T @ y).norm() / len(y) + 1e-30))
        for y, product in zip(targets, products, strict=True)
    ]
