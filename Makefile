PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
STUDY := runs/study

.PHONY: demo test lint wheel

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/python scripts/train_disfa.py --fold 1 --sample --recipe fast
	test -d $(STUDY) || $(BIN)/python scripts/write_sample_study.py $(STUDY)
	$(BIN)/dpg predict $(STUDY)/videos -o $(STUDY)/results --people 1
	$(BIN)/dpg summarize $(STUDY)/results --trials $(STUDY)/log.csv --baseline rest --out $(STUDY)/summary

test: .venv/installed
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel from the sdist, uses it outside the checkout, and checks its pages.
wheel: .venv/installed
	rm -rf dist
	$(BIN)/python -m build --quiet
	site=$$(mktemp -d) && trap 'rm -r "$$site"' EXIT && \
	$(BIN)/pip install --quiet --no-deps --target "$$site" dist/*.whl && cd "$$site" && \
	PYTHONPATH=. bin/dpg predict dpg_tf/sample/Videos_LeftCamera/LeftVideoSN001_comp.avi -o out.csv && \
	PYTHONPATH=. bin/dpg summarize out.csv --out summary && \
	diff -r dpg_tf/web/static $(CURDIR)/dpg_tf/web/static
