# This workflow passes actionlint, but has never run on GitHub.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # The oldest that is supported, and the one that constraints.txt is made with.
  PYTHON_VERSION: "3.11"
  XDG_RUNTIME_DIR: /tmp

jobs:
  # Each of these targets does its own set-up. Deno runs on lavapipe.
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test-desktop, test-default-limits, test-deno, test-browser, test-parity]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          # The last is the default. tests/installed needs both.
          python-version: |
            3.13
            ${{ env.PYTHON_VERSION }}
      - run: make ${{ matrix.target }}

  # WebGPU is lavapipe on Linux, WARP on Windows and a Metal device on macOS.
  desktop:
    name: ${{ matrix.system }}, ${{ matrix.mode }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        mode: [cpu, gpu, auto]
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --no-install-recommends mesa-vulkan-drivers
      - run: python -m pip install --constraint constraints.txt --upgrade pip
      - run: python -m pip install --constraint constraints.txt --editable ".[lab]" --group dev
      # The job `make` runs what is left out here, which needs compilers, MPI, Deno or a browser.
      - run: >-
          python -m pytest --mode ${{ matrix.mode }} --numprocesses auto
          --ignore tests/browser --ignore tests/cli --ignore tests/distributed
          --ignore tests/installed
          --ignore tests/native --ignore tests/site --ignore tests/translator

  cuda:
    name: CUDA without a driver, ${{ matrix.system }}, ${{ matrix.extra }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest]
        extra: [cuda12, cuda13]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - run: python -m pip install ".[${{ matrix.extra }}]"
      - name: Work goes on elsewhere, and the reason is given
        shell: python
        run: |
          import webtensor as wt

          x = wt.ones((2048, 2048))
          assert (x @ x).max() == 2048
          print(wt.info())
          assert "driver" in repr(wt.info())

  cuda-kernels:
    name: CUDA, compiled and emulated
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - run: make system-packages
      - run: .venv/bin/pytest -m cuda

  metal:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ env.PYTHON_VERSION }}
      - run: python -m pip install --constraint constraints.txt --upgrade pip
      - run: python -m pip install --constraint constraints.txt --editable ".[lab,metal]" --group dev
      # A runner's virtual GPU is too slow and too noisy to time.
      - run: make gpu-check ARGS="--backends metal --stages parity tests"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: gpu-check
          path: build/gpu-check.md

  wheel:
    name: pyodide build
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          # It has to be Pyodide's own minor version.
          python-version: "3.14"
      - run: python -m pip install pyodide-build==0.39.2 ".[lab]"
      # The version that deno_runner/deno.json pins.
      - run: pyodide xbuildenv install 314.0.8
      - run: pyodide build
      - run: WEBTENSOR_WHEEL=$(echo dist/*wasm32.whl) webtensor deno -m pytest tests/graph/test_simd.py
      - uses: actions/upload-artifact@v5
        with:
          name: pyodide-wheel
          path: dist/*.whl
