"""Runs the server scenarios of the official MCP conformance suite."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from drivers.process import NODE, NPM, SCRIPTS, environment, node_trust

REVISIONS = ("2025-11-25", "2026-07-28")

_SUITE = NPM / "node_modules" / "@modelcontextprotocol" / "conformance" / "dist" / "index.js"
_SECONDS = 600


@dataclass(frozen=True)
class Checks:
    """Checks are named "scenario/id/name". One that ran twice has passed only if both runs did."""

    passed: frozenset[str]
    # Failures and warnings, each with the suite's explanation.
    failed: dict[str, str]


def run_conformance(
    url: str, revision: str, *, ca_file: Path | None = None, token: str | None = None
) -> Checks:
    """Run every scenario that the suite lists for `revision`, scored or not."""
    env = environment(TARGET_URL=url, TARGET_TOKEN=token or "", **node_trust(ca_file))
    passed: set[str] = set()
    failed: dict[str, str] = {}
    with TemporaryDirectory() as results:
        program = (NODE, "--import", SCRIPTS / "conformance-preload.js", _SUITE, "server")
        flags = ("--url", url, "--requirements", revision, "--output-dir", results)
        done = subprocess.run(
            (*program, *flags), env=env, capture_output=True, encoding="utf-8", timeout=_SECONDS
        )
        # The exit status is the same for a failed check and a crash.
        if "\nTotal: " not in done.stdout:
            raise RuntimeError(f"the suite did not finish\n{done.stdout}\n{done.stderr}")
        for file in Path(results).glob("*/checks.json"):
            scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", file.parent.name)
            for check in json.loads(file.read_text(encoding="utf-8")):
                name = f"{scenario}/{check['id']}/{check['name']}"
                if check["status"] == "SUCCESS":
                    passed.add(name)
                elif check["status"] in ("FAILURE", "WARNING"):
                    failed[name] = check.get("errorMessage") or check["description"]
    return Checks(frozenset(passed - failed.keys()), failed)
