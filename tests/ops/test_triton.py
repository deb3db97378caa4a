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
FORWARD = dict(IS_SIGMOID=False, BACKWARD=False, grad=None)
BACKWARD = dict(IS_SIGMOID=True, BACKWARD=True)
PRODUCT = dict(TO_NODES=True, DEPTH=16, ALIGN=4)
for kernel, constants in [
    (sums._activated_sum, FORWARD | dict(width=1, grad_table=None)),
    (sums._activated_sum, BACKWARD),
    (products._activated_product, FORWARD | PRODUCT | dict(PATHS=1, num_paths=1)),
    (products._activated_product, BACKWARD | PRODUCT | dict(PATHS=4)),
    (neighbors._attention, dict()),
    (neighbors._attention_backward, dict()),
]:
    constants = constants | dict(STEP=16, BLOCK=32)
    types = TYPES | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
    source = ASTSource(kernel, signature, constants)
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]) > 0)
"""


def test_the_kernels_compile_for_an_h100(tmp_path):
    """The interpreter accepts Python that the compiler does not."""
    pytest.importorskip("triton")
    assert run_python(COMPILE, tmp_path).split() == ["True"] * 6
