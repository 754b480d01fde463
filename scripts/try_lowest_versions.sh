#!/bin/sh
# Installs rspipe with the lowest versions that setup.cfg allows, and runs it outside the checkout.
# SOURCE may name a wheel, or "rspipe @ git+URL", instead of this checkout. Use the oldest Python that is supported.
set -eu
source=${SOURCE:-$(cd "$(dirname "$0")/.." && pwd)}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
. venv/bin/activate
unset PYTHONPATH
pip install --quiet uv
# pip cannot look for the lowest versions.
uv pip install --no-cache --resolution lowest-direct "$source"

rspipe demo -o demo
rspipe mosaic demo -o turbines.xlsx --points
rspipe compare demo turbines.xlsx -o comparison.gpkg
