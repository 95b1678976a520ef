PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench proofs samples clean

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.develop: $(VENV)/.run
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test,lint]'
	touch $@

demo: $(VENV)/.run
	@printf '\n== 1. The cancel wedge, found from the rules of the build that had it (exit 1)\n\n'
	$(BIN)/quiesce check reported --scope parked-cancel --property cancel-settles; test $$? -eq 1
	@printf '\n== 2. The fix that landed holds in the same scope\n\n'
	$(BIN)/quiesce check landed --scope parked-cancel
	@printf '\n== 3. A generated sample run, held against that contract\n\n'
	$(BIN)/quiesce conform traces/samples/healthy-takeover.json --contract landed
	@printf '\n== 4. All of it as one page\n\n'
	$(BIN)/quiesce report reported landed --scope parked-cancel \
		--traces traces/samples --expect traces/samples/expected.tsv -o build/demo.html
	@printf '\nOpen %s\n' '$(CURDIR)/build/demo.html'

# FULL=1 adds the slow tests, and fails where a plain run would skip.
test: $(VENV)/.develop
	FULL=$(FULL) $(BIN)/pytest -q --numprocesses 2 --dist worksteal

lint: $(VENV)/.develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p quiesce
	$(BIN)/mypy bench

bench: $(VENV)/.develop
	@missed=0; for script in $(filter-out bench/measure.py,$(wildcard bench/*.py)); do \
		printf '\n== %s\n' $$script; $(BIN)/python $$script || missed=1; \
	done; exit $$missed

proofs: $(VENV)/.run
	$(BIN)/quiesce prove --refresh

samples: $(VENV)/.develop
	PYTHONPATH=tests $(BIN)/python -P -m api.samples

clean:
	rm -rf $(VENV) build dist *.egg-info
