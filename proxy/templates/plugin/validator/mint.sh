#!/bin/sh
# Prints request.json with evidence for it: the issuer's word that it belongs to the ticket $1.
set -eu
cd "$(dirname "$0")"
hornwork evidence mint request.json --attach --format __NAME__ \
    --issuer change-board --key secrets/issuer.key --claim "ticket=${1:?give a ticket, such as CHG-1}"
