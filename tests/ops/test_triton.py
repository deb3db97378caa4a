import pytest

from tests.subprocesses import run_python

COMPILE = """
import os
os.environ.pop("TRITON_INTERPRET", None)
os.environ["TRITON_CACHE_DIR"] = os.path.dirname(__file__)
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from pyg_metapath.ops import triton_kernels as kernels

TYPES = dict.fromkeys(["rows", "start", "ptr", "source"], "*i64")
TYPES |= dict.fromkeys(["num_roots", "channels", "width"], "i32")
TYPES |= dict(kept="*i1", epsilon="fp32")
NONE = dict(grad=None, grad_table=None)
for kernel, constants in [
    (kernels._activated_sum, dict(IS_SIGMOID=True, BACKWARD=True)),
    (kernels._activated_sum, dict(IS_SIGMOID=False, BACKWARD=False, width=1) | NONE),
    (kernels._attention, dict()),
    (kernels._attention_backward, dict()),
]:
    constants |= dict(STEP=16, BLOCK=128)
    types = TYPES | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
    source = ASTSource(kernel, signature, constants)
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]) > 0)
"""


def test_the_kernels_compile_for_an_h100(tmp_path):
    """The interpreter accepts Python that the compiler does not."""
    pytest.importorskip("triton")
    assert run_python(COMPILE, tmp_path).split() == ["True"] * 4
