PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/python scripts/train_disfa.py --fold 1 --sample --recipe fast

test: .venv/installed
	$(BIN)/pytest -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
