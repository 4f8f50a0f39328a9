#!/bin/sh
set -eu
cd "$(dirname "$0")"
need() { command -v "$1" >/dev/null || { echo "$1 is missing: $2" >&2; exit 1; }; }
need componentize-py "python3 -m venv build/venv && . build/venv/bin/activate && pip install -r requirements.txt"
need hornwork "put it on your PATH"
if [ -f sdk/validator.py ]; then world=validator; else world=protocol; fi
# The bindings are for your editor and for mypy (MYPYPATH=build/bindings). The component gets its own.
rm -rf build/bindings
componentize-py --quiet --wit-path wit --world "$world" bindings build/bindings
componentize-py --quiet --wit-path wit --world "$world" componentize component --output build/unsigned.wasm
hornwork plugin sign build/unsigned.wasm --key secrets/signer.key --out plugin.wasm
