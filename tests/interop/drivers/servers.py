"""Real MCP servers on loopback, with plain HTTP and no authentication, until `stack` closes."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from drivers.process import NODE, SCRIPTS, SUITE, Command, environment, free_port, listening, venv


class EverythingServer:
    """npm's server-everything: sessions, GET streams, resumption and tasks; no 2026-07-28."""

    def __init__(self, stack: ExitStack, directory: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/mcp"
        self.log = directory / "everything.log"
        # Its gzip tool fetches a URL, by default from the internet. This leaves it `data:` URLs.
        env = environment(PORT=str(port), GZIP_ALLOWED_DOMAINS="nothing.invalid")
        stack.enter_context(listening((NODE, SCRIPTS / "everything.js"), env, port, self.log))


class PythonServer:
    """python_sdk/server.py: 2026-07-28 and sessions, with the conformance suite's fixtures.

    With the flag "--reviewer" it is python_sdk/reviewer.py instead.
    """

    def __init__(self, stack: ExitStack, directory: Path, *flags: str) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/mcp"
        self.log = directory / "server.log"
        self._record = directory / "requests.jsonl"
        program = (venv("mcp2") / "bin" / "python", SUITE / "python_sdk" / "server.py")
        command: Command = (*program, str(port), self._record, *flags)
        stack.enter_context(listening(command, environment(), port, self.log))
        self._record.touch()

    def requests(self) -> list[dict[str, Any]]:
        """Every HTTP request so far: `method`, `headers` (lower-case names) and `body` (text)."""
        return [json.loads(line) for line in self._record.read_text("utf-8").split("\n")[:-1]]
