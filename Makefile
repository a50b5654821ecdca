PYTHON ?= python3
BIN := .venv/bin
OLD := .venvs/langgraph-1.0

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/inspector demo

test: .venv/installed-dev $(OLD)/installed
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python -m docs.make_keys
	$(BIN)/python -m docs.make_screenshot

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@ .venv/installed

# Forks are also tested under LangGraph 1.0, in an interpreter that lacks the inspector.
$(OLD)/installed:
	$(PYTHON) -m venv $(OLD)
	$(OLD)/bin/python -m pip install --quiet \
		langgraph==1.0.10 langgraph-checkpoint==4.0.1 langgraph-checkpoint-sqlite==3.0.3
	touch $@
