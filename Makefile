PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint local check-install demo-verdicts reference

demo: .venv/core.stamp
	$(BIN)/irisaudit demo $(ARGS)

# A thread for each worker, since more threads than cores slow torch down many times over. A third worker uses the time
# in which the others wait for a browser or a server.
test: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

quick: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not (browser or model or ray or latex or kills or simulation)" $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Adds torch and transformers, for judges on this machine and for the tests that run a real model.
local: .venv/local.stamp

# FROM=git installs from the last commit instead of a wheel.
check-install: .venv/dev.stamp
	$(BIN)/python -m tests.install $(FROM)

reference: .venv/dev.stamp
	$(BIN)/python -m tests.test_docs

demo-verdicts: local
	PATH="$(CURDIR)/$(BIN):$$PATH" bash datasets/demo/remake.sh

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "irisaudit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/core.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/core.stamp

# The pin is the release that the tests run on. `serving` brings the real server that they talk to.
.venv/local.stamp: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[local]" "torch==2.13.0" "transformers[serving]"
	touch $@ .venv/core.stamp
