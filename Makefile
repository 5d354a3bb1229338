PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
FLOOR_TESTS := tests/test_floors.py tests/test_jit.py tests/interop tests/readers tests/features \
	tests/auditing/test_inputs.py tests/cli/test_saved_models.py

.PHONY: demo test test-floors check wheel-check docs bench

demo: .venv/installed
	$(BIN)/ironsketch reproduce

test: .venv/group-test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -n 2 --dist worksteal

test-floors: .venv-floors/installed
	.venv-floors/bin/pytest -q -n 2 --dist worksteal $(FLOOR_TESTS)

check: .venv/group-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/group-check
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --quiet

wheel-check: .venv/group-check
	PYTHON=$(PYTHON) scripts/check_wheel.sh

bench: .venv/group-benchmark
	DATA=$(DATA) $(BIN)/python -m benchmarks $(SUITES)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade "pip>=25.1"
	$(INSTALL) --editable .
	touch $@

.venv/group-%: .venv/installed
	$(INSTALL) --editable ".[dask,onnx]" --group $*
	touch $@

.venv-floors/installed: pyproject.toml constraints-floors.txt
	$(PYTHON) -m venv .venv-floors
	.venv-floors/bin/python -m pip install --quiet --upgrade "pip>=25.1"
	.venv-floors/bin/python -m pip install --quiet --constraint constraints-floors.txt --editable ".[skops]" --group floors
	touch $@
