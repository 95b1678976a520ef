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
	@printf '\n== 1. Check a change: the cancel wedge, found from the rules of the build that had it (exit 1)\n\n'
	$(BIN)/quiesce check reported --scope parked-cancel --property cancel-settles; test $$? -eq 1
	@printf '\n== 2. Explain an error code\n\n'
	$(BIN)/quiesce why runtime_reconciliation_required --contract reported --scope parked-cancel
	@printf '\n== 3. Ask what can happen: the same rows, under the fix that landed\n\n'
	$(BIN)/quiesce ask landed --given turn=CANCELLING --given execution=PREPARED --scope parked-cancel
	@printf '\n== 4. Extend the model: a new rule gives a lost lease back\n\n'
	rm -rf build/demo-model
	$(BIN)/quiesce init build/demo-model
	$(BIN)/quiesce check --model build/demo-model --scope lost-release --property lease-returns --set retry_release=true
	@printf '\n== 5. Gate CI: generated sample runs, each held against its contract\n\n'
	$(BIN)/quiesce conform traces/samples --expect traces/samples/expected.tsv
	@printf '\n== 6. Test against the fake Broker\n\n'
	$(BIN)/python examples/takeover.py
	@printf '\n== 7. Read a report\n\n'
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
