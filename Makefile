PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test bench lint prototxt

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "voxproof needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable '.[cluster,dev]'
	touch $@

setup: .venv/.installed
	$(BIN)/voxproof setup

demo: setup
	$(BIN)/voxproof demo $(if $(DATA),--data "$(DATA)")

test: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -q

bench: setup
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)")

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

prototxt: .venv/.installed
	$(BIN)/python -m voxproof.nets.committed
