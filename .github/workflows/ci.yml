name: Tests and site

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"  # new releases of our dependencies come with no push

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo bash tools/install_programs.sh tests
      - run: .ci/run

  # The parts of `make check`, side by side.
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        target: [test-slow, check-releases, check-site, check-package, check-lowest, check-newest]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # for the guides of earlier releases
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo bash tools/install_programs.sh tests
      - run: micromamba create -y -p "$PWD/.tools" -c conda-forge quarto actionlint
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'check-site'
        uses: actions/upload-pages-artifact@v5
        with:
          path: _docs

  publish:
    if: github.event_name == 'push'
    needs: [test, check]
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
