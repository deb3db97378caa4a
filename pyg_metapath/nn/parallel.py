"""What the layers do when they run within `DistributedDataParallel`."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel

from pyg_metapath.nn.precision import widen


def _wrapper() -> DistributedDataParallel | None:
    """Returns the wrapper whose forward pass we are in. An initialised process group
    would not tell: a rank may also train a model of its own."""
    return DistributedDataParallel._get_active_ddp_module()


def is_parallel() -> bool:
    return _wrapper() is not None


def mean_over_ranks(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean of all ranks' rows, and whether there are any."""
    sums = widen(rows).sum(dim=0)
    own = torch.cat([sums, sums.new_full([1], rows.size(0))])
    total = _Sum.apply(own, _wrapper().process_group)  # type: ignore[union-attr]
    return (total[:-1] / total[-1].clamp(min=1)).to(rows.dtype), total[-1] > 0


def using_all(module: Module, out: Tensor) -> Tensor:
    """Makes `out` depend on every parameter, since DDP waits for a gradient for each
    and some sit out a phase or a batch."""
    if not is_parallel() or not torch.is_grad_enabled():
        return out
    return _Use.apply(out, *module.parameters())


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, group: dist.ProcessGroup) -> Tensor:
        ctx.group = group
        dist.all_reduce(total := own.clone(), group=group)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _Sum.apply(grad, ctx.group), None


class _Use(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, out: Tensor, *parameters: Tensor) -> Tensor:
        ctx.count = len(parameters)
        return out.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return grad, *[None] * ctx.count


class LossOf(Module):
    r"""A module whose forward pass is a model's :obj:`loss`. Wrap this in
    :class:`~torch.nn.parallel.DistributedDataParallel`, which sees only that pass."""

    def __init__(self, model: Module) -> None:
        super().__init__()
        self.model: Any = model
        # The buffers that are not saved hold the graph, which each rank has already.
        saved = self.state_dict()
        self._ddp_params_and_buffers_to_ignore = [
            name for name, _ in self.named_buffers() if name not in saved
        ]

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.model.loss(*args, **kwargs)
