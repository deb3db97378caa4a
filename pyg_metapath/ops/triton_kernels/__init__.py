"""The GPU's kernels. Those that native.py has too have the same signatures.

They take instances or edges a tile at a time. Nothing of the size of instances times
channels is stored: the backward passes compute it again, and add into the gradients
with atomics.
"""

from pyg_metapath.ops.triton_kernels.neighbors import attention, attention_backward
from pyg_metapath.ops.triton_kernels.products import (
    activated_product,
    activated_product_backward,
)
from pyg_metapath.ops.triton_kernels.sums import activated_sum, activated_sum_backward

__all__ = [
    "activated_product",
    "activated_product_backward",
    "activated_sum",
    "activated_sum_backward",
    "attention",
    "attention_backward",
]
