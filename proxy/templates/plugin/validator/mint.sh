#!/bin/sh
# Prints request.json with evidence for it: the issuer's word that it belongs to the ticket $1.
# Further arguments, such as --at TIME, go to `hornwork evidence mint`.
set -eu
cd "$(dirname "$0")"
ticket=${1:?give a ticket, such as CHG-1}
shift
hornwork evidence mint request.json --attach --format __NAME__ \
    --issuer change-board --key secrets/issuer.key --claim "ticket=$ticket" "$@"
