PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable

.PHONY: demo install test soak lint bench services services-stop schemas

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/core: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) .
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/everything: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) . --all-extras --requirement pyproject.toml
	@$(BIN)/python -m compileall -q src
	@touch $@ .venv/core

demo: .venv/core
	$(BIN)/airproof scan stream/demo/recordings.csv --watchlist stream/watchlist.csv --passage-model stream/demo/passage-model --db demo.db
	$(BIN)/airproof verdicts --db demo.db
	$(BIN)/airproof campaigns upload stream/bookings.csv --stations stream/stations.csv --db demo.db
	$(BIN)/airproof reconcile stream/bookings.csv --stations stream/stations.csv --db demo.db
	@echo
	@echo "That broadcast is synthetic speech; docs/tutorial.md says what to look for. To open the desk:"
	@echo "  $(BIN)/airproof serve --db demo.db --watchlist stream/watchlist.csv --stations stream/stations.csv"

install: .venv/everything

test: .venv/everything
	$(BIN)/pytest --numprocesses 2 --dist loadfile

soak: .venv/everything
	AIRPROOF_TEST_SOAK=1 $(BIN)/pytest tests/recovery --timeout 1800

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/everything services
	$(BIN)/python -m benchmarks

services:
	$(PYTHON) docker/services.py start

services-stop:
	$(PYTHON) docker/services.py stop

schemas: .venv/core
	$(BIN)/python -m airproof.schemas.json_schemas schemas
