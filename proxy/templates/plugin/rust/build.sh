#!/bin/sh
set -eu
cd "$(dirname "$0")"
cargo build --release --target wasm32-wasip2
hornwork plugin sign "${CARGO_TARGET_DIR:-target}/wasm32-wasip2/release/__CRATE__.wasm" --key secrets/signer.key --out plugin.wasm
