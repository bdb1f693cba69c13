PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench editors

demo: $(VENV)/.has-warpforth
	$(BIN)/warpforth run examples/matmul.forth

# The second run needs a process of its own, for the real driver. Without a GPU it skips every test.
test: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8
	$(BIN)/python -m pytest -q -m gpu

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(VENV)/.has-dev $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.cpu
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m benchmarks.server

editors: build/editors/bin/nvim

build/editors/bin/nvim:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/editors --channel conda-forge nvim=0.12.2

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-warpforth: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
