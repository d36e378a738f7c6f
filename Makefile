PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench papers

demo: .venv/.core
	$(BIN)/tokenwalk run demo

test: .venv/.test
	$(BIN)/pytest -q -n 2

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[ray,test]'
	touch $@
