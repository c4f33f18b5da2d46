PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint train

# The example has a failing test on purpose, so pytest's exit code is expected to be 1.
demo: $(VENV)/.html
	@rm -f autovi-results/results.json
	@$(BIN)/pytest examples/test_demo.py --html=autovi-results/report.html --self-contained-html; test $$? -eq 1
	@grep -q '"verdict": "passed"' autovi-results/results.json
	@grep -q '"verdict": "failed"' autovi-results/results.json
	@echo
	@echo "One model passed and one was caught, as intended."
	@echo "The report is $(CURDIR)/autovi-results/report.html"

test: $(VENV)/.test
	$(BIN)/pytest -n auto

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

train: $(VENV)/.train
	$(BIN)/python -m tflite_models.training

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
