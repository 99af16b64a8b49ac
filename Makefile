PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
NODE_READY := $(if $(shell command -v npm),tests/node/node_modules/ready)
# The tests start many processes, and each would otherwise compile the package again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-model lint bench chaos fuzz docs

demo: $(READY)
	rm -rf .demo
	$(BIN)/memhost ingest examples/transcripts --data .demo
	@echo
	@echo 'A later session asks "format the invoice dates", and is told:'
	@$(BIN)/memhost context "format the invoice dates" --data .demo
	@echo
	@echo 'Next: $(BIN)/memhost context "which port does the API use?" --data .demo'

test: $(READY)
	$(PYTEST) -m "not slow"

test-slow: $(READY) $(NODE_READY)
	$(PYTEST) -m slow

test-model: $(READY)
	$(BIN)/pytest -q -o faulthandler_timeout=1800 tests/real_model/plumbing.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python benchmarks/targets.py $(if $(COMMIT),--commit $(COMMIT)) $(BENCH)

chaos: $(READY)
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m tests.chaos $(CHAOS)

fuzz: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt atheris
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m tests.fuzz $(FUZZ)

docs: $(READY)
	$(BIN)/python docs/generate.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

tests/node/node_modules/ready: tests/node/package.json
	cd tests/node && npm install --silent --no-audit --no-fund --no-package-lock
	touch $@
