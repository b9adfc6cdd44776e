PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
SIDE_BY_SIDE := $(BIN)/pytest --numprocesses logical --maxprocesses 4
STUBS_INTO ?= .src
GPU_EXTRA := $(if $(shell command -v nvidia-smi),[gpu])

.PHONY: run test test-full lint stubs bench

run: .venv/.run
	$(BIN)/edgeledger run factory

test: .venv/.dev
	$(SIDE_BY_SIDE) --dist loadfile -m "not full and not live"
	$(BIN)/pytest -m "not full and live"

test-full: .venv/.dev .venv/.gpu
	$(SIDE_BY_SIDE) --dist loadgroup --no-loadscope-reorder -m "full and not alone"
	$(BIN)/pytest -m "full and alone"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .src && ../$(BIN)/mypy --config-file ../pyproject.toml
	PYTHONPATH=.src $(BIN)/lint-imports

stubs: .venv/.dev
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -Iedgeledger/proto=proto \
		--python_out=$(STUBS_INTO) --mypy_out=quiet:$(STUBS_INTO) \
		--grpc_python_out=$(STUBS_INTO) --mypy_grpc_out=quiet:$(STUBS_INTO) proto/*.proto

bench: .venv/.bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) deploy/supported.py
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".$(GPU_EXTRA)"
	touch $@

.venv/.dev .venv/.gpu .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@ .venv/.run
