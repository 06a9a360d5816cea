# Each target makes the virtual environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
FUZZ_SECONDS ?= 60
BUILD_INPUTS := pyproject.toml setup.py $(wildcard src/lanewise/runtime/native/*)

.PHONY: demo test test-slow test-libraries test-pythons test-windows test-arm lint fuzz sanitize bench gpu docs

demo: .venv/demo.installed
	$(BIN)/python examples/demo.py $(ARGS)

test: .venv/dev.installed
	$(BIN)/pytest -q -n auto $(ARGS)

test-slow: .venv/slow.installed
	$(BIN)/pytest -q -m slow $(ARGS)

test-libraries: .venv/libraries.installed
	$(BIN)/python -m tests.libraries -n auto $(ARGS)
	$(BIN)/python -m tests.libraries.tables pandas -n auto
	$(BIN)/python -m tests.libraries.tables xarray -n auto

test-pythons:
	$(PYTHON) -m tools.platforms.pythons $(ARGS)

test-windows test-arm: test-%: .venv/dev.installed
	$(BIN)/python -m tools.platforms.$* $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: .venv/dev.installed
	$(BIN)/python -m tests.fuzz --seconds $(FUZZ_SECONDS) $(ARGS)

sanitize: .venv/dev.installed
	$(BIN)/python -m tools.sanitize

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks.race $(ARGS)

gpu: .venv/gpu.installed
	$(BIN)/python -m benchmarks.gpu $(ARGS)

docs: .venv/docs.installed
	$(BIN)/mkdocs build $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
