#!/bin/sh
# Installs a wheel of rspipe with the lowest versions that setup.cfg allows, and runs it outside the checkout.
# PYTHON should be the oldest that is supported.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
. venv/bin/activate
unset PYTHONPATH
# pip cannot look for the lowest versions. uv does, for those that it is asked for by name.
pip install --quiet uv
uv pip install --no-cache --resolution lowest-direct --requirements "$checkout/setup.cfg" "$checkout"

rspipe demo -o demo
rspipe mosaic demo -o turbines.xlsx --points
rspipe compare demo turbines.xlsx -o comparison.gpkg
