import pytest

from tests.subprocesses import run_python

COMPILE = """
import os
os.environ.pop("TRITON_INTERPRET", None)
os.environ["TRITON_CACHE_DIR"] = os.path.dirname(__file__)
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from pyg_metapath.ops.triton_kernels import neighbors, products, sums

TYPES = dict.fromkeys(["rows", "start", "ptr", "source", "plan", "owners"], "*i64")
TYPES |= dict.fromkeys(["num_roots", "num_paths", "channels", "width"], "i32")
TYPES |= dict(kept="*i1", epsilon="fp32")
TILE = dict(STEP=16, BLOCK=128)
FORWARD = dict(IS_SIGMOID=False, BACKWARD=False, grad=None)
BACKWARD = dict(IS_SIGMOID=True, BACKWARD=True)
PRODUCT = dict(TO_NODES=True, ALIGN=4, PATHS=4)
for kernel, given in [
    (sums._activated_sum, TILE | FORWARD | dict(width=1, grad_table=None)),
    (sums._activated_sum, TILE | BACKWARD),
    (products._activated_product, products._FORWARD | FORWARD | PRODUCT),
    (products._activated_product, products._BACKWARD | BACKWARD | PRODUCT),
    (neighbors._attention, TILE),
    (neighbors._attention_backward, TILE),
]:
    constants = {name: given[name] for name in given if name in kernel.arg_names}
    options = {name: given[name] for name in given if name not in constants}
    types = TYPES | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
    source = ASTSource(kernel, signature, constants)
    print(triton.compile(source, GPUTarget("cuda", 86, 32), options).metadata.shared)
"""


def test_the_kernels_compile_and_fit_the_least_shared_memory(tmp_path):
    """The interpreter accepts Python that the compiler does not. Compute capability 8.6
    gives a block 99 KiB."""
    pytest.importorskip("triton")
    sizes = [*map(int, run_python(COMPILE, tmp_path).split())]
    assert len(sizes) == 6
    assert max(sizes) <= 99 * 1024
