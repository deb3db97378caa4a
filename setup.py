"""Builds the extension. Everything else is declared in pyproject.toml."""

import sys
from glob import glob

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

# Elsewhere torch brings an OpenMP runtime that aborts beside a second one.
openmp = ["-fopenmp"] if sys.platform == "linux" else []

ParallelCompile().install()
setup(
    ext_modules=[
        Pybind11Extension(
            "pyg_metapath._C",
            sorted(glob("csrc/*.cpp")),
            depends=sorted(glob("csrc/*.h")),
            cxx_std=20,
            extra_compile_args=["-O3", "-fno-trapping-math", "-fopenmp-simd", *openmp],
            extra_link_args=openmp,
        )
    ]
)
