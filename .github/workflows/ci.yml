name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # pipx installs from this clone's git URL
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the user namespaces in which tests run the coding agents
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: >-
          python -m pip install --constraint constraints.txt '.[mcp,postgres]'
          hypothesis pytest pytest-trio pytest-xdist trustme
      - run: memhost ingest examples/transcripts --data "$RUNNER_TEMP/demo"
      - run: memhost context "API port" --data "$RUNNER_TEMP/demo" | grep "the API port is 9090"
      - run: python -m pytest -q --numprocesses auto -m "not slow" -k "not postgres" @tests/portable.txt
        env:
          PYTHONUTF8: "1"  # the tests, unlike memhost, read and write files in the default encoding
      - run: python -m pytest -q tests/test_first_use.py tests/interop/setup/test_shells.py
