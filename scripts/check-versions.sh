#!/bin/sh
# Builds at the lower bounds with the Python that is named, and with the newest packages on the newest supported Python.
set -eu
"$1" scripts/check_build.py --lowest

newest=$(sed -n 's/.*"Programming Language :: Python :: \(3\.[0-9]*\)".*/\1/p' pyproject.toml | tail -n 1)
if command -v micromamba >/dev/null; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # PyPI's PyTorch for Linux comes with five gigabytes of GPU libraries.
  micromamba create --quiet --yes --prefix "$scratch/python" --channel conda-forge "python=$newest" "pytorch=*=cpu*"
  "$scratch/python/bin/python" scripts/check_build.py --system-site-packages
elif "python$newest" --version >/dev/null 2>&1; then
  "python$newest" scripts/check_build.py
else
  echo "Neither python$newest nor micromamba is installed, so the newest versions were not checked." >&2
fi
