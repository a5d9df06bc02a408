PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,numba
BIN = $(VENV)/bin

.PHONY: certify test test-system test-full lint benchmarks

certify: $(VENV)/.installed
	$(BIN)/aclnn-conform certify $(ARGS)

test: $(VENV)/.installed-for-tests
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Needs what docs/development.md lists: torch, a browser, sshd and a package index.
test-system: $(VENV)/.installed-for-tests
	$(BIN)/pytest -n auto --dist worksteal -m 'system and not full' -rs $(ARGS)

test-full: $(VENV)/.installed-for-tests
	$(BIN)/pytest -n auto --dist worksteal -m '' $(ARGS)

lint: $(VENV)/.installed-for-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.installed-for-tests
	$(BIN)/pip install --quiet matplotlib  # the first release, which is the baseline, needs it
	for name in suite supervision fuzz sweep; do $(BIN)/python benchmarks/$$name.py || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]' $(PINS)
	touch $@

$(VENV)/.installed-for-lint: $(VENV)/.installed-for-tests
	$(BIN)/pip install --quiet --editable '.[lint]'
	touch $@
