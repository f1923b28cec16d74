# Every target does its own set-up. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
DENO_CONFIG := --config deno_runner/deno.json
JAVASCRIPT := web deno_runner tests/browser
# Longest first, since they run two at a time.
SUITES := test-browser test-deno test-desktop test-default-limits
# The make that macOS ships cannot keep parallel output apart.
TWO_AT_A_TIME := --jobs=2 $(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

.PHONY: lab setup test lint bench docs pins system-packages $(SUITES)

# Builds the JupyterLite site and serves it. For example: make lab ARGS="--port 8888"
lab: .venv/lab.stamp
	$(BIN)/webtensor lab $(ARGS)

setup: .venv/downloads.stamp

test: lint system-packages setup
	$(MAKE) $(TWO_AT_A_TIME) --keep-going --no-print-directory $(SUITES)

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

# Rewrites docs/functions.md, by calling every public function on the GPU.
docs: .venv/lab.stamp
	$(BIN)/python docs/list_functions.py

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno lint $(DENO_CONFIG) $(JAVASCRIPT)
	$(BIN)/deno check $(DENO_CONFIG) --frozen $(JAVASCRIPT)
	cd benchmarks/js && ../../$(BIN)/deno lint

$(SUITES): system-packages setup

test-desktop:
	$(BIN)/pytest --census -m "not browser"

test-default-limits:
	$(BIN)/pytest --default-limits -m kernels

test-deno:
	$(BIN)/deno task $(DENO_CONFIG) test

test-browser:
	$(BIN)/pytest tests/browser

system-packages: .venv/dev.stamp
	.ci/system-packages

# Rewrites constraints.txt with the newest versions. Run it with the oldest supported Python.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --upgrade pip
	build/pins/bin/python -m pip install --quiet --editable ".[lab]" --group dev
	build/pins/bin/python -m pip freeze --all --exclude-editable --exclude setuptools | \
		sed 's/+cpu$$//' > constraints.txt

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "webtensor needs Python 3.11 or newer. Name one: make PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/lab.stamp: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --editable ".[lab]"
	@touch $@

.venv/dev.stamp: .venv/lab.stamp
	$(INSTALL) --group dev
	@touch $@

# Each command fills the cache with what it needs.
.venv/downloads.stamp: .venv/dev.stamp deno_runner/deno.lock $(wildcard web/wheels/*.txt)
	$(BIN)/webtensor deno -m pytest --version
	$(BIN)/webtensor lab --build build/site
	@touch $@
