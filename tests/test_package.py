"""What is installed, and how it loads."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

import pyg_metapath
from pyg_metapath import _C, threads
from pyg_metapath.cli import main
from tests.subprocesses import run_python

PACKAGE, EXTENSION = Path(pyg_metapath.__file__).parent, Path(_C.__file__)


def test_the_extension_does_not_link_torch():
    assert not re.search(rb"libtorch|libc10", EXTENSION.read_bytes())


def test_types_are_shipped():
    assert (PACKAGE / "py.typed").exists()
    assert (PACKAGE / "_C.pyi").exists()


def test_a_failure_to_load_the_extension_shows_its_cause(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "pyg_metapath")
    (copy / EXTENSION.name).write_bytes(b"not a library" * 9)
    output = run_python(
        f"""
        import os, sys
        sys.meta_path = [f for f in sys.meta_path if "Editable" not in repr(f)]
        for _ in range(2):
            try:
                import pyg_metapath
            except ImportError as error:
                print(error)
            if os.path.exists(library := {str(copy / EXTENSION.name)!r}):
                os.remove(library)
                sys.path_importer_cache.clear()
        """,
        tmp_path,
    )
    damaged, missing = output.splitlines()
    assert damaged.startswith(str(copy / EXTENSION.name))  # The loader's own words.
    assert "is not built for this Python" in missing


def test_a_serial_build_says_so(monkeypatch, capsys):
    monkeypatch.setattr(_C, "HAS_OPENMP", False)
    threads._say_serial.cache_clear()
    with pytest.warns(UserWarning, match="built without OpenMP") as said:
        counts = [
            threads.usable_threads(count) for count in (1, 2, torch.get_num_threads())
        ]
    assert (counts, len(said)) == ([1, 1, 1], 1)
    with pytest.raises(SystemExit):
        main(["--version"])
    assert "without OpenMP" in capsys.readouterr().out


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("objdump"),
    reason="needs objdump and x86-64",
)
def test_wide_vectors_stand_only_in_copies_that_the_loader_picks():
    """Anywhere else they would crash an older CPU than the one that runs this."""
    code = subprocess.check_output(["objdump", "--disassemble", EXTENSION], text=True)
    functions = re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", code, re.MULTILINE)
    assert functions
    for register, copy in ("%zmm", "avx512f|x86.64.v4"), ("%ymm", "avx|x86.64.v[34]"):
        users = [name for name, body in functions if register in body]
        assert [name for name in users if not re.search(copy, name)] == []
