#!/usr/bin/env bash
# Test a fresh clone on the `lowest` or the `newest` versions of everything.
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
    'xgboost-cpu>=2.1.4' 'polars>=1.20' 'catboost>=1.2.8'
  # The last line has the tests of the libraries' private attributes and formats.
  .venv/bin/pytest -q -n 2 --disable-warnings \
    tests/test_{objectives,methods,select,scales,estimators,cepcv,plots,metrics}.py \
    tests/test_{study,blends,groups,experiments,icbp,c45,messages,compress}.py -m 'not slow' \
    tests/test_{models,training_rows,trees,libraries,reading,claims,catboost,outputs}.py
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

newest() {
  make_newest_python
  make demo PYTHON="$work/python/bin/python"
  .venv/bin/pip freeze --exclude-editable >"$work/newest.txt"
  make .venv/has-dev
  # A tool for testing may have asked for an older library than a user would get.
  .venv/bin/pip install --quiet --no-deps --requirement "$work/newest.txt"
  .venv/bin/python --version
  .venv/bin/pip list | grep -iE '^(scikit-learn|xgboost|lightgbm|numba|numpy|pandas)'
  make test
}

case "${1:-}" in
lowest | newest) "$1" ;;
*) echo "usage: $0 lowest|newest" >&2 && exit 2 ;;
esac
