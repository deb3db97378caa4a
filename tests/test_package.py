import doctest
import importlib
import pkgutil
import re
from dataclasses import fields
from pathlib import Path

import pytest

import pyg_metapath
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.hahe_recipe import HAHERecipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page):
    text, names = page.read_text("utf-8"), {}
    for example in EXAMPLE.findall(text):
        exec(example, names)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_docstring_examples():
    found = pkgutil.walk_packages(pyg_metapath.__path__, "pyg_metapath.")
    found = [m for m in found if "triton" not in m.name]  # Triton is optional.
    results = [doctest.testmod(importlib.import_module(m.name)) for m in found]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_every_setting_is_documented():
    text = (ROOT / "docs/fit.md").read_text("utf-8")
    settings = fields(GraphMSERecipe) + fields(HAHERecipe)
    assert [f.name for f in settings if f"`{f.name}`" not in text] == []


def test_the_extension_does_not_link_torch():
    binary = Path(pyg_metapath._C.__file__).read_bytes()
    assert not re.search(rb"libtorch|libc10", binary)


def test_types_are_shipped():
    package = Path(pyg_metapath.__file__).parent
    assert (package / "py.typed").exists()
    assert (package / "_C.pyi").exists()
