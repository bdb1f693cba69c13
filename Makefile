PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTENSION := vscode-extension

# Containers often set this. Every process that a test starts would then compile the package's Python again.
unexport PYTHONDONTWRITEBYTECODE

# Each worker takes a long run of neighbouring tests, which share compiled kernels and module fixtures.
PARALLEL := -n auto --dist worksteal

.PHONY: demo test test-sweeps test-torch test-install test-bench lint bench extension test-editor editors

demo: $(VENV)/.has-warpforth
	$(BIN)/warpforth run examples/matmul.forth

# The second run needs a process of its own, for the real driver. Without a GPU it skips every test.
test: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q $(PARALLEL) --maxprocesses 8 -m "not sweep and not torch and not hub and not install and not bench"
	$(BIN)/python -m pytest -q -m "gpu and not sweep and not torch and not hub"

# The cases of the wide sweeps that `make test` leaves out.
test-sweeps: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q $(PARALLEL) --maxprocesses 8 -m "sweep and not torch and not hub"
	$(BIN)/python -m pytest -q -m "gpu and sweep and not torch and not hub"

# It downloads PyTorch, Transformers and a model of 270 MB.
test-torch: $(VENV)/.has-dev $(VENV)/.has-test-torch
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 -m "torch or hub"
	$(BIN)/python -m pytest -q -m "gpu and (torch or hub)"

# It builds the package, and installs it from the package index into new environments.
test-install: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q -m install tests/project/test_installation.py

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

PEERS := $(VENV)/.has-dev $(VENV)/.has-bench $(VENV)/.has-llama.cpp

bench: $(PEERS)
	$(BIN)/python -m benchmarks

# Plants defects, and checks that each section of the benchmarks then fails.
test-bench: $(PEERS)
	$(BIN)/python -m pytest -q -m bench

# A wheel that was built elsewhere would lack this processor's instructions. The second build is for a run with AVX2.
BUILD_LLAMA := $(BIN)/python -m pip install --quiet --no-cache-dir --no-binary llama-cpp-python --upgrade llama-cpp-python

$(VENV)/.has-llama.cpp: | $(BIN)/python
	CMAKE_ARGS="-DLLAVA_BUILD=OFF -DGGML_NATIVE=ON" $(BUILD_LLAMA)
	if grep -qs avx512f /proc/cpuinfo; then \
		CMAKE_ARGS="-DLLAVA_BUILD=OFF -DGGML_NATIVE=OFF $(foreach each,AVX AVX2 FMA F16C BMI2,-DGGML_$(each)=ON)" \
		$(BUILD_LLAMA) --no-deps --target build/llama.cpp-avx2; \
	fi
	touch $@

extension: $(EXTENSION)/node_modules/.package-lock.json
	cd $(EXTENSION) && npm run package

# It drives a real VS Code in Chromium, which must be on PATH or named by CHROMIUM.
test-editor: $(VENV)/.has-dev editors extension
	cd $(EXTENSION) && npm run lint && VENV=$(abspath $(VENV)) npm test

editors: build/editors/bin/code-server

build/editors/bin/code-server:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/editors --channel conda-forge nvim=0.12.2 code-server=4.114.0

$(EXTENSION)/node_modules/.package-lock.json: $(EXTENSION)/package-lock.json
	cd $(EXTENSION) && npm ci --no-audit --no-fund

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-warpforth: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
