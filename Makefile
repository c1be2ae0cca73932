PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CORE := $(wildcard firmware_stubs/core/*.[ch]) onboard/build_core.py
PEERS := $(patsubst benchmarks/%.txt,$(VENV)/%/.installed,$(wildcard benchmarks/peers/*.txt))

.PHONY: demo test lint bench install clean

demo: install
	$(BIN)/faultwing demo

test: install
	$(BIN)/pytest -n auto -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install $(PEERS)
	$(BIN)/python -m benchmarks --peers $(VENV)/peers $(ONLY)

install: $(VENV)/.built

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.built

$(VENV)/.built: $(VENV)/.installed $(CORE)
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# The peers have their own environments, so that their pins never touch ours.
$(VENV)/peers/%/.installed: benchmarks/peers/%.txt | $(VENV)/.installed
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

clean:
	rm -rf $(VENV) build *.egg-info onboard/*.so faultwing-demo
