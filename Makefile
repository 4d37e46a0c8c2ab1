PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup lock demo test lint benchmark

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train,cluster,dev]'
	touch $@

# Pins what .venv holds. The CUDA libraries and the name of torch's build are left out, so that any build fits.
lock:
	{ head -n 1 constraints.txt; $(BIN)/pip list --format=freeze --exclude-editable \
	    | grep -Ev '^(nvidia-|cuda-|triton==|pip==|setuptools==)' | sed 's/+.*//'; } > constraints.new
	mv constraints.new constraints.txt

demo: setup
	$(BIN)/shoulder-node demo

# Two processes with one thread each: torch's threads would spin while they wait for a core.
test: setup
	OMP_NUM_THREADS=1 tests/offline $(BIN)/pytest --numprocesses 2 --dist loadfile

benchmark: setup
	tests/offline $(BIN)/python -m benchmarks

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
