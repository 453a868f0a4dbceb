PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest
# Many tests wait on other processes, so each core gets two.
SPREAD := -n $$((2 * $$(getconf _NPROCESSORS_ONLN))) --maxprocesses 8 --dist loadfile -q
# Tests start thousands of processes, which would each compile what they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-all lint schemas constraints bench chaos test-agents test-local-model test-projects test-pods

demo: .venv/.runtime
	$(BIN)/fusion demo

test: .venv/.dev
	$(PYTEST) $(SPREAD) -m "not opt_in and not slow"

test-quick: .venv/.dev
	$(PYTEST) $(SPREAD) -m "not opt_in and not slow" tests/unit/contracts tests/unit/lead

test-all: .venv/.dev
	$(PYTEST) $(SPREAD)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

schemas: .venv/.runtime
	$(BIN)/python contracts/generate.py
	$(BIN)/python deploy/generate.py

constraints:
	head -n 1 constraints.txt > constraints.new
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -q >> constraints.new
	mv constraints.new constraints.txt

bench: .venv/.dev
	@test -n "$(CORPUS)" || { echo "Name the corpus: make bench CORPUS=DIR. See docs/benchmarks.md."; exit 2; }
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[bench]'
	$(BIN)/python tests/benchmarks/speed.py "$(CORPUS)"
	$(BIN)/python tests/benchmarks/setting_up.py
	$(BIN)/python tests/benchmarks/scale.py
	$(BIN)/python tests/benchmarks/sharing.py
	$(BIN)/python tests/benchmarks/proxy.py
	$(BIN)/python tests/benchmarks/network.py
	$(BIN)/python tests/benchmarks/review_page.py
	$(BIN)/python tests/benchmarks/blinding.py "$(CORPUS)"
	$(BIN)/python tests/benchmarks/letters.py "$(CORPUS)"
	$(BIN)/python tests/benchmarks/replay.py "$(CORPUS)"
	$(BIN)/python tests/benchmarks/ungated.py "$(CORPUS)"

chaos: .venv/.dev
	$(PYTEST) -s -m opt_in tests/system/platform

test-agents: .venv/.dev
	$(PYTEST) -m opt_in tests/unit/agents tests/system/tournament/test_editor.py

test-local-model: .venv/.dev
	$(PYTEST) -m opt_in tests/unit/judge

test-projects: .venv/.dev
	$(PYTEST) -m opt_in tests/system/onboarding

test-pods: .venv/.dev
	$(PYTEST) -s -m opt_in tests/system/deploy

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Fusion needs Python 3.11 or later; set PYTHON to one.")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -c constraints.txt -e '.[dev]'
	touch $@ .venv/.runtime
