#!/bin/sh
set -eu
cd "$(dirname "$0")"
need() { command -v "$1" >/dev/null || { echo "$1 is missing: $2" >&2; exit 1; }; }
need node "install Node.js 20 or later"
need hornwork "put it on your PATH"
PATH=$PWD/node_modules/.bin:$PATH
if ! command -v jco >/dev/null; then
    need npm "it comes with Node.js"
    npm install --no-audit --no-fund
fi
if [ -f sdk/validator.js ]; then world=validator; else world=protocol; fi
# The types are for your editor and for tsc.
jco guest-types wit --world-name "$world" --out-dir build/types --quiet
# The sandbox has no HTTP, and refuses a component that imports it.
jco componentize component.js --bundle --bundle-config rolldown.config.js \
    --wit wit --world-name "$world" --disable http fetch-event --out build/unsigned.wasm
hornwork plugin sign build/unsigned.wasm --key secrets/signer.key --out plugin.wasm
