# Install snnkit as a student would, and run the quick tests. `.ci/run` is the full check, on Linux.
name: Quick tests

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      OMP_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install torch without the CUDA libraries
        if: runner.os == 'Linux'
        run: python -m pip install torch --index-url https://download.pytorch.org/whl/cpu
      - name: Install snnkit
        run: python -m pip install -e ".[test]"
      - name: Show what works here, such as the compiled kernels
        run: python -m snnkit doctor
      - name: Run the quick tests
        run: python -m pytest -m "not slow" -n auto --dist loadfile
