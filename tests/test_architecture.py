"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pyg_metapath

PACKAGE = Path(pyg_metapath.__file__).parent


def imported(file):
    """Yields the parts of the package that a file imports, if only for a type."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pyg_metapath"):
            for alias in node.names:
                yield f"{node.module}.{alias.name}".split(".")[1]


def test_parts_form_no_circle_and_layers_and_samplers_are_strangers():
    uses = {}
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).with_suffix("").parts[0]
        uses.setdefault(part, set()).update({*imported(file)} - {part})
    for part in TopologicalSorter(uses).static_order():  # Raises on a circle.
        own = uses.setdefault(part, set())
        own.update(*(uses[other] for other in [*own]))
    assert "graph" in uses["nn"]
    assert not uses["nn"] & {"sampler", "loader", "train"}
    assert not uses["loader"] & {"nn", "ops", "train"}
