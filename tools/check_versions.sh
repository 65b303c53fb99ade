#!/usr/bin/env bash
# Test a fresh clone on the `lowest` or the `newest` versions of everything.
# `newest-formats` runs only the tests that a library's new release usually breaks.
# Run it from the top of a clone, with uv and micromamba on PATH.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet . "$work/source"
cd "$work/source"

lowest() {
  uv venv --quiet --python 3.11 .venv
  uv pip install --quiet --python .venv --resolution lowest-direct --editable . \
    'pytest>=8' 'pytest-xdist>=3.5' 'imbalanced-learn>=0.13' 'lightgbm>=4.6' \
    'xgboost-cpu>=2.1.4' 'polars>=1.20' 'catboost>=1.2.8' 'pyarrow>=15'
  # The tools for testing are as new as those libraries allow.
  uv pip freeze --quiet --python .venv --exclude-editable >"$work/lowest.txt"
  uv pip install --quiet --python .venv --constraint "$work/lowest.txt" --editable '.[dev]'
  .venv/bin/pytest -q -n 2 --disable-warnings -m 'not slow'
}

# The newest Python for which each of our dependencies has a wheel.
make_newest_python() {
  local needed newest minor
  needed=$(sed -n '/^requirements/,/^[^ ]/s/^  *//p' settings.ini)
  newest=$(micromamba create --dry-run --json -p "$work/python" -c conda-forge python |
    grep -oE '"python-3\.[0-9]+' | head -n 1)
  for minor in $(seq "${newest##*.}" -1 12); do
    if uv pip compile --quiet --only-binary :all: --python-version "3.$minor" - \
      <<<"$needed" >/dev/null; then
      micromamba create -q -y -p "$work/python" -c conda-forge "python=3.$minor" pip
      return
    fi
  done
  return 1
}

# Run the demo, and then pytest with these arguments.
newest() {
  make_newest_python
  uv venv --quiet --seed --python "$work/python/bin/python" .venv
  uv pip install --quiet --python .venv --editable .
  .venv/bin/mdep demo
  uv pip freeze --quiet --python .venv --exclude-editable >"$work/newest.txt"
  # To keep the newest libraries, uv would take tools from before they had caps.
  .venv/bin/pip install --quiet --no-compile --editable '.[dev]'
  # A tool for testing may have asked for an older library than a user would get.
  uv pip install --quiet --python .venv --no-deps --requirement "$work/newest.txt"
  .venv/bin/python --version
  uv pip list --quiet --python .venv |
    grep -iE '^(scikit-learn|xgboost|lightgbm|catboost|numba|numpy|pandas)'
  .venv/bin/pytest -q -m 'not slow' "$@"
}

case "${1:-}" in
lowest) lowest ;;
newest) newest -n 2 ;;
newest-formats) newest tests/test_{trees,libraries,catboost,outputs}.py ;;
*) echo "usage: $0 lowest|newest|newest-formats" >&2 && exit 2 ;;
esac
