"""Builds the extension. Everything else is declared in pyproject.toml."""

import os
import sys
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import setup
from setuptools.errors import CompileError, LinkError

# Python's own flags make integers wrap, which turns plain stores into scatters.
VECTORIZE = ["-O3", "-fstrict-overflow", "-fno-trapping-math", "-fopenmp-simd"]
OPENMP = ["-fopenmp"]


class Build(build_ext):
    def build_extensions(self) -> None:
        # Elsewhere torch brings an OpenMP runtime that aborts beside a second one.
        wanted = sys.platform == "linux" and os.getenv("PYG_METAPATH_OPENMP") != "0"
        if wanted and self._has_openmp():
            self.extensions[0].extra_compile_args += OPENMP
            self.extensions[0].extra_link_args += OPENMP
        else:
            self.warn("building without OpenMP, so the extension will use one thread")
        self.force = True  # An earlier build may have had other flags.
        super().build_extensions()

    def _has_openmp(self) -> bool:
        with TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text("#include <omp.h>\nint f() { return omp_in_parallel(); }")
            try:
                objects = self.compiler.compile(
                    [str(source)], folder, extra_postargs=OPENMP
                )
                self.compiler.link_shared_object(
                    objects,
                    f"{folder}/probe.so",
                    extra_postargs=OPENMP,
                    target_lang="c++",
                )
            except (CompileError, LinkError):
                return False
        return True


ParallelCompile().install()
setup(
    ext_modules=[
        Pybind11Extension(
            "pyg_metapath._C",
            sorted(glob("csrc/*.cpp")),
            depends=sorted(glob("csrc/*.h")),
            cxx_std=20,
            extra_compile_args=VECTORIZE,
        )
    ],
    cmdclass={"build_ext": Build},
)
