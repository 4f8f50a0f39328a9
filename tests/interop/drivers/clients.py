"""Runs a list of steps in one session of an official MCP client.

Each client is a program that reads its script as JSON and prints lines of JSON, each with one of
the keys `revision`, `outcome`, `request`, `notification` and `fatal`.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drivers.process import NODE, SCRIPTS, SUITE, environment, node_trust, output, venv

Object = dict[str, Any]

_PROGRAMS = {
    "python1": (venv("mcp1") / "bin" / "python", SUITE / "python_sdk" / "client1.py"),
    "python2": (venv("mcp2") / "bin" / "python", SUITE / "python_sdk" / "client2.py"),
    "typescript1": (NODE, SCRIPTS / "client1.js"),
    "typescript2": (NODE, SCRIPTS / "client2.js"),
}
CLIENTS = tuple(_PROGRAMS)
# These probe for 2026-07-28, and fall back to `initialize`.
MODERN_CLIENTS = ("python2", "typescript2")

# What every client replies to the server's requests, also to those in an input_required result.
ANSWERS: dict[str, Object] = {
    "sampling/createMessage": {
        "role": "assistant",
        "model": "scripted",
        "content": {"type": "text", "text": "A sampled answer."},
    },
    "elicitation/create": {"action": "accept", "content": {"name": "Ada"}},
    "roots/list": {"roots": [{"uri": "file:///project", "name": "project"}]},
}


@dataclass(frozen=True)
class Transcript:
    # The agreed revision, or None if the client could not connect.
    revision: str | None
    # For each step that ended, {"result": ...} or {"error": {"code", "message", "data"}}.
    # `code` is None unless the SDK gave a JSON-RPC code, which it may have made up itself.
    outcomes: list[Object]
    # What the server sent, as {"method", "params"}, in order. "typescript2" adds a progress
    # notification of its own for each round of input_required.
    requests: list[Object]
    notifications: list[Object]
    # The exception that ended the session or prevented it.
    fatal: str | None


def step(method: str, **params: object) -> Object:
    """One of ping, tools/list, tools/call, prompts/list, prompts/get, completion/complete,
    resources/list, resources/templates/list, resources/read and resources/subscribe.

    2026-07-28 has neither ping nor resources/subscribe. Lists give their first page.
    """
    return {"method": method, "params": params}


def call(tool: str, /, **arguments: object) -> Object:
    """A tools/call that asks for progress. List the tools first, for the SDK to know schemas."""
    return step("tools/call", name=tool, arguments=arguments)


def wait_for(notification: str) -> Object:
    """Ends once a notification with this method has arrived, at any time in the session."""
    return {"method": "wait", "params": {"method": notification}}


def run_client(
    client: str,
    url: str,
    steps: Sequence[Object],
    *,
    ca_file: Path | None = None,
    token: str | None = None,
    answers: dict[str, Object] | None = None,
    step_seconds: float = 30,
) -> Transcript:
    """Goes on after a step fails, for as long as the SDK can. `answers` override `ANSWERS`."""
    script = {
        "url": url,
        "ca_file": ca_file and str(ca_file),
        "token": token,
        "timeout": step_seconds,
        "answers": ANSWERS | (answers or {}),
        "steps": steps,
    }
    printed = output(
        _PROGRAMS[client], environment(**node_trust(ca_file)), stdin=json.dumps(script)
    )
    events = [json.loads(line) for line in printed.split("\n") if line]

    def every(key: str) -> list[Any]:
        return [event[key] for event in events if key in event]

    return Transcript(
        revision=next(iter(every("revision")), None),
        outcomes=every("outcome"),
        requests=every("request"),
        notifications=every("notification"),
        fatal=next(iter(every("fatal")), None),
    )
