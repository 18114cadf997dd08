# The make targets of .ci/run, each on a machine of its own. There is no ../shared here, so the
# tests that need its corpora skip, and test-paper downloads its own.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [check, test, docs, test-paper, test-wheel]
    env:
      PYTHON: python3.11
      PIP_NO_CACHE_DIR: "1" # A second copy of PyTorch and CUDA would not fit on the disk.
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: | # AllenNLP needs the first.
            3.10
            3.11
      - if: matrix.target == 'check' || matrix.target == 'docs'
        uses: quarto-dev/quarto-actions/setup@v2
        with:
          version: "1.9.38"
      - if: matrix.target == 'test'
        name: Install LaTeX and AllenNLP
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --yes --quiet --no-install-recommends poppler-utils texlive-latex-extra
          make allennlp
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'test-wheel'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error
