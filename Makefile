PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint benchmark

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[train,cluster,dev]'
	touch $@

demo: setup
	$(BIN)/shoulder-node demo

test: setup
	tests/offline $(BIN)/pytest

benchmark: setup
	tests/offline $(BIN)/python -m benchmarks

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
