"""Calls the C++ kernels."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from pyg_metapath import _C
from pyg_metapath.threads import usable_threads


def activated_sum(inputs: Iterable[Tensor], is_sigmoid: bool) -> Tensor:
    kernel = _C.ActivatedSum(*_arrays(inputs), is_sigmoid)  # type: ignore[call-arg]
    return torch.from_numpy(kernel.forward(usable_threads(None)))


def activated_sum_backward(
    inputs: Iterable[Tensor], is_sigmoid: bool, grad: Tensor
) -> list[Tensor]:
    kernel = _C.ActivatedSum(*_arrays(inputs), is_sigmoid)  # type: ignore[call-arg]
    return _tensors(kernel.backward(grad.numpy(force=True), usable_threads(None)))


def attention(inputs: Iterable[Tensor], epsilon: float) -> list[Tensor]:
    kernel = _C.Attention(*_arrays(inputs), epsilon)  # type: ignore[call-arg]
    return _tensors(kernel.forward(usable_threads(None)))


def attention_backward(
    inputs: Iterable[Tensor], epsilon: float, outputs: Iterable[Tensor], grad: Tensor
) -> list[Tensor]:
    kernel = _C.Attention(*_arrays(inputs), epsilon)  # type: ignore[call-arg]
    out, weight, cosine, grad_out = _arrays([*outputs, grad])
    return _tensors(
        kernel.backward(out, weight, cosine, grad_out, usable_threads(None))
    )


def _arrays(tensors: Iterable[Tensor]) -> Iterator[Any]:
    return (tensor.numpy(force=True) for tensor in tensors)


def _tensors(arrays: Iterable[Any]) -> list[Tensor]:
    return [*map(torch.from_numpy, arrays)]
