#!/bin/sh
# Prints request.json with the issuer's record that $1 asked for it, and that the others have just approved.
set -eu
cd "$(dirname "$0")"
requester=${1:?give the requester and the approvers, such as ana bo cy}
shift
approvals=
for name; do
    approvals="${approvals:+$approvals, }{\"by\": \"$name\", \"at\": \"$(date -u +%Y-%m-%dT%H:%M:%SZ)\"}"
done
hornwork evidence mint request.json --attach --format two-person --issuer change-board --key secrets/issuer.key \
    --claim "record={\"requested_by\": \"$requester\", \"approvals\": [$approvals]}"
