# Every target but gpu-check does its own set-up. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
# Compiling all that is installed takes a minute. Python compiles what is imported, and keeps it.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
unexport PYTHONDONTWRITEBYTECODE
DENO_CONFIG := --config deno_runner/deno.json
JAVASCRIPT := web deno_runner tests/browser tests/runtime/ledger.js
# Longest first, since they run two at a time.
SUITES := test-desktop test-browser test-deno test-default-limits
# The make that macOS ships cannot keep parallel output apart.
TWO_AT_A_TIME := --jobs=2 $(if $(filter output-sync,$(.FEATURES)),--output-sync=target)

.PHONY: lab setup test test-parity test-long lint bench gpu-check docs pins system-packages $(SUITES)

# Builds the JupyterLite site and serves it. For example: make lab ARGS="--port 8888"
lab: .venv/lab.stamp
	$(BIN)/webtensor lab $(ARGS)

setup: .venv/downloads.stamp

test:
	$(MAKE) $(TWO_AT_A_TIME) --no-print-directory system-packages setup lint
	$(MAKE) $(TWO_AT_A_TIME) --keep-going --no-print-directory $(SUITES)

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

# Tests and times a real GPU, and writes build/gpu-check.md. It installs nothing, so it uses .venv
# only if that has been set up and no PYTHON is named.
ifeq ($(origin PYTHON) $(wildcard .venv/dev.stamp),file .venv/dev.stamp)
gpu-check: PYTHON = $(BIN)/python
endif
gpu-check:
	$(PYTHON) -m benchmarks.hardware $(ARGS)

# Rewrites docs/functions.md, by calling every public function on the GPU, and the tables of
# docs/backends.md. With REPORT=build/gpu-check.md, those record what passed on hardware.
docs: .venv/lab.stamp
	$(BIN)/python docs/list_functions.py
	$(BIN)/python -m tests.native.parity.page $(REPORT)

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno lint $(DENO_CONFIG) $(JAVASCRIPT)
	$(BIN)/deno check $(DENO_CONFIG) --frozen $(JAVASCRIPT)
	cd benchmarks/js && ../../$(BIN)/deno lint
	.ci/actionlint

$(SUITES): system-packages setup
# Idle threads of torch and BLAS would spin, on the core that the other suite needs.
$(SUITES): export OMP_WAIT_POLICY = PASSIVE
$(SUITES): export OPENBLAS_THREAD_TIMEOUT = 4

test-desktop:
	$(BIN)/pytest --census -m "not browser"

test-default-limits:
	$(BIN)/pytest --default-limits -m "kernels and not large"

test-deno:
	$(BIN)/deno task $(DENO_CONFIG) test

test-browser:
	$(BIN)/pytest tests/browser

# Every cell of the parity test on every backend. `make test` runs a sample of the costlier ones.
test-parity: system-packages
	$(BIN)/pytest tests/native/test_parity.py --backend webgpu
	$(BIN)/pytest tests/native/test_parity.py --backend cuda --emulated
	$(BIN)/pytest tests/native/test_parity.py --backend metal --emulated

# 100,000 training steps, on the desktop and under Deno. `make test` runs 3,000.
test-long: system-packages setup
	$(BIN)/pytest tests/runtime/test_rerun_notebook.py --steps 100000
	$(BIN)/webtensor deno -m pytest tests/runtime/test_rerun_notebook.py --steps 100000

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
