# Each target sets up what it needs in .venv. Needs a C++20 compiler and this Python:
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
CXX_SOURCES := $(wildcard csrc/*.cpp csrc/*.h)

.PHONY: demo test sanitize gpu docs lint format wheel install clean

demo: install
	$(BIN)/pyg-metapath demo

# Several processes of one thread. The tests of threading name their own counts.
test: install
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
	  $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The tests of the extension, on a copy built with AddressSanitizer and UBSan. Needs GCC.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize: .venv/tools
	rm -rf build/sanitized
	CXXFLAGS="$(SANITIZE) -g1 -D_GLIBCXX_ASSERTIONS" LDFLAGS="$(SANITIZE)" \
	  $(BIN)/python setup.py --quiet build --build-base build/sanitized --build-lib build/sanitized
	cp -r tests benchmarks pyproject.toml build/sanitized
	cd build/sanitized && ASAN_OPTIONS=detect_leaks=0 \
	  LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	  ../../$(BIN)/python -m pytest --capture=sys -m "not process" -k "not triton" \
	  tests/index tests/sampler tests/ops tests/transforms tests/loader/test_metapath_loader.py

docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

# Everything that needs a GPU, in the environment of $(PYTHON), which must hold the package.
gpu:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'torch finds no GPU'"
	$(PYTHON) -m pytest -k "cuda or triton"
	$(PYTHON) -m benchmarks.layers --device cuda --factors 1 32 $(if $(PYG_METAPATH_DATA),,--graphs mag_shaped mag_shaped_deep planted)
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
	rm -rf .venv build dist *.egg-info pyg_metapath/*.so

.venv/tools: requirements-dev.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@

.venv/installed: .venv/tools pyproject.toml setup.py $(CXX_SOURCES)
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@
