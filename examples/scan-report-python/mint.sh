#!/bin/sh
# Prints request.json with a report, scanned now, of the vulnerability $1 with the severity $2.
set -eu
cd "$(dirname "$0")"
found="{\"id\": \"${1:?give an id, such as V-1}\", \"severity\": \"${2:?give a severity, such as low}\"}"
hornwork evidence mint request.json --attach --format scan-report --issuer change-board --key secrets/issuer.key \
    --claim "report={\"scanned_at\": \"$(date -u +%Y-%m-%dT%H:%M:%SZ)\", \"vulnerabilities\": [$found]}"
