PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
# Many containers set this, and each process would then compile PyTorch and Matplotlib anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test bench lint docs prototxt

# Outside the checkout, pyenv runs a Python that it has, and not the one that .python-version asks for.
.venv/.installed: pyproject.toml .python-version
	python=$$(cd / && $(PYTHON) "$(CURDIR)/tools/find_python.py") && "$$python" -m venv --clear .venv
	$(BIN)/pip install --quiet uv
	$(INSTALL) --editable '.[torch,cluster,formats,dev]'
	touch $@

setup: .venv/.installed
	$(BIN)/voxproof setup

demo: setup
	$(BIN)/voxproof demo $(if $(DATA),--data "$(DATA)")

test: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -q

bench: setup
	$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(if $(FRAMES),--frames "$(FRAMES)") $(if $(ONLY),--only $(ONLY))

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(INSTALL) --editable '.[docs]'
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site
	@echo "Open site/docs/README.html"

prototxt: .venv/.installed
	$(BIN)/python -m voxproof.nets.committed
