# Each target sets up what it needs in .venv. Needs Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
BIN := .venv/bin
CXX_SOURCES := $(wildcard csrc/*.cpp csrc/*.h)

.PHONY: demo test gpu lint format wheel install clean

demo: install
	$(BIN)/pyg-metapath demo

test: install
	$(BIN)/python -m pytest

# Everything that needs a GPU, in the environment of $(PYTHON), which must hold the package.
gpu:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'torch finds no GPU'"
	$(PYTHON) -m pytest -k "cuda or triton"
	$(PYTHON) -m benchmarks.layers --device cuda $(if $(PYG_METAPATH_DATA),,--graphs mag_shaped mag_shaped_deep planted)
	$(PYTHON) -m benchmarks.waiting --device cuda

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: .venv/tools
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

# Builds the sdist, and the wheel from that.
wheel: .venv/tools
	rm -rf dist
	$(BIN)/python -m build --no-isolation

install: .venv/installed

clean:
	rm -rf .venv .conda build dist *.egg-info pyg_metapath/*.so

.venv/tools: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@

.venv/installed: .venv/tools pyproject.toml setup.py $(CXX_SOURCES)
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@
