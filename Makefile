PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/.run
	mkdir -p build
	$(BIN)/python benchmarks/workloads.py lab build/dirty_orders.csv
	$(BIN)/dqmap clean build/dirty_orders.csv -r rules/orders.yaml -o build/orders --mode overwrite --split-size 2MiB
	rm -rf build/nightly pipelines/.dqmap
	$(BIN)/dqmap run pipelines/nightly.yaml

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

bench: .venv/.dev
	$(BIN)/python -m compileall -q dqmap
	$(BIN)/python benchmarks/run.py $(CELLS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.run
