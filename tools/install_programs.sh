#!/usr/bin/env bash
# Install the programs that the `tests` call, or `all` that `make check` needs.
# Run it as root on Debian, from the top of a clone, with micromamba on PATH.
set -euo pipefail
packages=(fonts-lmodern gcc libc6-dev texlive-latex-base weka)
case "${1:-}" in
tests) ;;
all) packages+=(chromium firefox-esr) ;;
*) echo "usage: $0 tests|all" >&2 && exit 2 ;;
esac

if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
fi
if [ "$1" = all ] && [ ! -x .tools/bin/quarto ]; then
  micromamba create -q -y -p "$PWD/.tools" -c conda-forge quarto actionlint
fi
