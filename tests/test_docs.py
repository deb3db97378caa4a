"""The manual is right: its code runs, and its links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path

import pytest

import pyg_metapath
from pyg_metapath.cli import main
from pyg_metapath.train.graphmse_recipe import GraphMSERecipe
from pyg_metapath.train.hahe_recipe import HAHERecipe
from tests.subprocesses import run_ranks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These install the package, which is the business of .ci/run.
INSTALLING = "make demo", "make test", "pip install ."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_resolve(page, tmp_path, monkeypatch):
    text, names = page.read_text("utf-8"), {}
    monkeypatch.chdir(tmp_path)
    for language, code in BLOCK.findall(text):
        assert language in ("python", "sh", "text")
        if language == "sh":
            for line in code.splitlines():
                run_command(shlex.split(line, comments=True), monkeypatch)
        elif script := re.match(r"# (\w+\.py)\n", code):
            Path(script[1]).write_text(code)  # For a later command.
        elif language == "python":
            exec(code, names)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", text))
    assert [link for link in links if not (page.parent / link).exists()] == []


class Parsed(Exception):
    pass


def run_command(words, monkeypatch):
    match words:
        case ["pyg-metapath", *arguments]:
            assert main(arguments) == 0
        case ["torchrun", "--nproc-per-node", "2", script]:
            run_ranks(Path(script).resolve())
        case ["python", "-m", benchmark, *arguments]:  # These take up to hours.
            parse = ArgumentParser.parse_args

            def stop(parser, *_):
                raise Parsed(parse(parser, arguments))

            with monkeypatch.context() as patch:
                patch.setattr(ArgumentParser, "parse_args", stop)
                with pytest.raises(Parsed):
                    runpy.run_module(benchmark, run_name="__main__")
        case _:
            assert " ".join(words) in INSTALLING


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
