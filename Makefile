PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of interpreters, and each would compile every module that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run dashboard test test-sweeps test-installs lint calibrate calibrate-changes calibrate-sources calibrate-tuner catalogue reference variant-list

run: .venv/.has-product
	$(BIN)/kernelgate run --quick

dashboard: .venv/.has-product
	$(BIN)/kernelgate dashboard

test: .venv/.has-test
	$(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder -m 'not installs and not sweep and not variation'

test-sweeps: .venv/.has-test
	$(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder -m 'sweep or variation'

test-installs: .venv/.has-test
	$(BIN)/pytest -q -m installs

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

calibrate: .venv/.has-product
	$(BIN)/python -m calibration

calibrate-changes: .venv/.has-product
	$(BIN)/python -m calibration.changes

calibrate-sources: .venv/.has-test
	$(BIN)/python -m calibration.sources

calibrate-tuner: .venv/.has-product
	$(BIN)/pip install --quiet kernel_tuner
	$(BIN)/python -m calibration.tuner

catalogue: .venv/.has-test
	$(BIN)/python -m calibration.catalogue

reference: .venv/.has-product
	$(BIN)/python -m kernelgate.cli.reference > docs/options.md.new
	mv docs/options.md.new docs/options.md

variant-list: .venv/.has-product
	$(BIN)/python -c 'from kernelgate.cli.measuring import library_listing; import json; print(json.dumps(library_listing(), indent=2))' > benchmarks/variants.json.new
	mv benchmarks/variants.json.new benchmarks/variants.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kernelgate needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-test .venv/.has-lint: .venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/.has-product
