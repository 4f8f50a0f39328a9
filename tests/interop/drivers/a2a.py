"""Agents and clients on the official A2A SDKs.

A client is a program that reads one step from each line, as JSON with the step's name in `do`. For
each it prints any number of lines `{"event": ...}`, in its SDK's own form, and then `{}` or
`{"error": ...}`. It verifies each card with the key that the signature's `jku` and `kid` name.
"""

import json
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from drivers.clients import Object
from drivers.process import (
    NODE,
    SCRIPTS,
    SUITE,
    Command,
    environment,
    free_port,
    listening,
    node_trust,
    venv,
)


def _python(generation: str, role: str) -> Command:
    script = SUITE / "python_sdk" / f"a2a_{role}{generation}.py"
    return (venv(f"a2a{generation}") / "bin" / "python", script)


_CLIENTS = {
    "python0": _python("0", "client"),
    "python1": _python("1", "client"),
    "javascript": (NODE, SCRIPTS / "a2a-client.js"),
}


class Agent:
    """python_sdk/a2a_server0.py or a2a_server1.py, on loopback until `stack` closes."""

    def __init__(self, stack: ExitStack, directory: Path, generation: str, *flags: str) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.token = secrets.token_hex(16)
        self._record = directory / "requests.jsonl"
        command = (*_python(generation, "server"), str(port), self._record, self.token, *flags)
        stack.enter_context(listening(command, environment(), port, directory / "agent.log"))
        self._record.touch()

    def requests(self) -> list[Object]:
        """Every request so far, let in or not: `target`, `headers` (lower-case names), `body`."""
        return [json.loads(line) for line in self._record.read_text("utf-8").split("\n")[:-1]]

    def calls(self) -> list[Object]:
        """Those that are not for the public card, which the proxy fetches when it likes."""
        return [one for one in self.requests() if not one["target"].startswith("/.well-known/")]


class SdkError(Exception):
    """What a client's SDK raised, as its class's name and its message."""


class Client:
    """Runs until `stack` closes. Its steps, and what each takes, are:

    connect (url, token, binding, version, tamper); send and stream (text, and perhaps task,
    context, at_once and a push url); get, cancel, subscribe and list_push (task); create_push
    (task, config, url); get_push and delete_push (task, config); list; extended_card.
    `tamper` is None, or a text to replace in every answer and its replacement.
    """

    def __init__(self, stack: ExitStack, name: str, ca_file: Path) -> None:
        self._process = stack.enter_context(
            subprocess.Popen(
                (*_CLIENTS[name], ca_file),
                env=environment(**node_trust(ca_file)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            )
        )
        stack.callback(self._process.kill)
        self._is_busy = False

    def do(self, step: str, **details: object) -> list[Object]:
        return list(self.begin(step, **details))

    def begin(self, step: str, **details: object) -> Iterator[Object]:
        """Each event as it arrives. Waits first for the end of a step that was left unread."""
        assert self._process.stdin
        while self._is_busy:
            self._read()
        print(json.dumps({"do": step, **details}), file=self._process.stdin, flush=True)
        self._is_busy = True
        return self._events()

    def _events(self) -> Iterator[Object]:
        while "event" in (line := self._read()):
            yield line["event"]
        if "error" in line:
            raise SdkError(line["error"])

    def _read(self) -> Object:
        assert self._process.stdout
        line: Object = json.loads(self._process.stdout.readline())
        self._is_busy = "event" in line
        return line


def every(name: str, value: Any) -> list[Any]:
    """The values of the members with this name at any depth, but for a task's history."""
    if isinstance(value, list):
        return [found for item in value for found in every(name, item)]
    if not isinstance(value, dict):
        return []
    below = [member for key, member in value.items() if key not in (name, "history")]
    return ([value[name]] if name in value else []) + every(name, below)


def states(value: Any) -> list[str]:
    """The states of tasks, as 0.3 spells them over JSON-RPC."""
    names = (state.removeprefix("TASK_STATE_").lower() for state in every("state", value))
    return [name.replace("_", "-").replace("cancelled", "canceled") for name in names]
