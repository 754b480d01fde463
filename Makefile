PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lowest

demo: .venv/installed
	$(BIN)/rspipe demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The demo and a comparison, outside the checkout, on a wheel with the lowest versions that setup.cfg allows.
lowest:
	PYTHON=$(PYTHON) sh scripts/try_lowest_versions.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# The version of torch is fixed so that a small CPU build of it can be supplied.
.venv/installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[dev]"
	touch $@ .venv/installed
