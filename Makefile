PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,numba
BASELINE ?= e84c544
BIN = $(VENV)/bin

.PHONY: certify test test-system test-full lint messages benchmarks

certify: $(VENV)/.installed
	$(BIN)/aclnn-conform certify $(ARGS)

test: $(VENV)/.installed-for-tests
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)
	@command -v g++ >/dev/null || echo "g++ is not installed, so the tests on the stand-in for CANN were skipped."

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

# Brings reports/language/zh.po up to date with the source.
messages: $(VENV)/.installed-for-tests
	$(BIN)/python tests/extraction.py

benchmarks: $(VENV)/.installed-for-tests
	$(BIN)/python benchmarks/suite.py $(BASELINE)
	for name in supervision failing fuzz sweep judges interfaces features families; do $(BIN)/python benchmarks/$$name.py || exit 1; done

# The target is pip, since a venv that failed halfway already has its python.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || \
	  { echo "$(PYTHON) is not Python 3.10 or later. Name one that is: make PYTHON=python3.11" >&2; exit 2; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || \
	  { echo "$(PYTHON) cannot create an environment. On Debian or Ubuntu: apt install python3-venv" >&2; exit 2; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]' $(PINS)
	touch $@

$(VENV)/.installed-for-lint: $(VENV)/.installed-for-tests
	$(BIN)/pip install --quiet --editable '.[lint]'
	touch $@
