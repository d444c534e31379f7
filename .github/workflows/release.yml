# Builds the wheel and tries it under each TensorFlow. It is kept as an artifact of the run, and published nowhere.
name: Release wheel

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make release TENSORFLOW=tensorflow-cpu
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
          if-no-files-found: error

  try:
    needs: wheel
    runs-on: ubuntu-22.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        tensorflow: ["2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - run: pip install "tensorflow==${{ matrix.tensorflow }}.*" dist/*.whl
      - run: python tests/packaging/as_a_user.py
        env:
          CXX: no-compiler
