name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  nox:
    # Its SuiteSparse 5 builds scikit-sparse 0.4.
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    env:
      # The CPU build of torch, since each session installs its own.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.11
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
        shell: bash -el {0}
