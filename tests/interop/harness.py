"""Runs the real binary between the Python manager and agent."""

import json
import os
import select
import ssl
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from samp.agent import Agent
from samp.manager import Manager
from samp.pdu import Object
from samp.peer import Reply
from samp.transport import FRAME, HttpLink

PROFILE_FILE = Path(__file__).with_name("profile.toml")
STATUS = {"fields": ["system.status"]}
RESET = {"command": "session_reset", "params": {"session_id": "sess-001"}}

Upstream = Literal["given", "generated", "unsigned"]

# Not hex, base64 or ASCII, so a proxy that decodes the text instead of using its bytes fails.
_GIVEN_SECRET = "an upstream secret for tests only: cl\u00e9 0123456789"
PERMIT_WRITES = (
    'permit (principal, action in [Samp::Action::"exec", Samp::Action::"config"], resource);\n'
)
PATIENCE_SECONDS = 60


def profile() -> Object:
    return tomllib.loads(PROFILE_FILE.read_text(encoding="utf-8"))


def assert_refused(reply: Reply, status: int, code: str, *, signed: bool) -> None:
    assert reply.status in (status, FRAME), reply
    assert (reply.code, reply.signed) == (code, signed), reply
    assert reply.payload["error"]["timestamp"].endswith("Z")
    assert reply.payload["error"]["decision_id"]


class Deployment:
    """An agent, a proxy in front of it and a manager, all stopped when `stack` closes."""

    def __init__(
        self,
        stack: ExitStack,
        directory: Path,
        custom_profile: Object | None = None,
        upstream: Upstream = "given",
    ) -> None:
        self._stack = stack
        self._home = directory / "proxy"
        self._config = self._home / "hornwork.toml"
        self.agent = stack.enter_context(Agent(custom_profile or profile(), secret=None))

        profile_file = PROFILE_FILE
        if custom_profile is not None:
            profile_file = directory / "profile.json"
            profile_file.write_text(json.dumps(custom_profile), encoding="utf-8")
        flags: list[str | Path] = ["--agent-id", self.agent.agent_id, "--profile", profile_file]
        flags += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--upstream", self.agent.url]
        if upstream == "given":
            secret_file = directory / "upstream.secret"
            secret_file.touch(mode=0o600)
            secret_file.write_text(_GIVEN_SECRET + "\n", encoding="utf-8")
            flags += ["--upstream-secret-file", secret_file]
            self.agent.secret = _GIVEN_SECRET.encode()
        elif upstream == "unsigned":
            flags.append("--upstream-unsigned")
        self.setup: Object = json.loads(
            run("init", self._home, "--protocol", "samp", *flags, "--json")
        )
        if upstream == "generated":
            self.agent.secret = read_secret(self.setup["upstream_secret_file"])

        self.key_id: str = self.setup["key_id"]
        self.secret = read_secret(self.setup["secret_file"])
        self._url = stack.enter_context(serve(self._config))
        self.manager = self.connect()

    def connect(
        self, tls_version: ssl.TLSVersion | None = None, host: str = "127.0.0.1"
    ) -> Manager:
        url = self._url.replace("127.0.0.1", host) + "/samp"
        link = HttpLink(url, Path(self.setup["ca_file"]), tls_version=tls_version)
        self._stack.callback(link.close)
        return Manager(link, self.agent.agent_id, self.secret, key_id=self.key_id)

    def permit_writes(self) -> None:
        # The directory is watched, so the file must appear whole.
        draft = self._home / "extra.draft"
        draft.write_text(PERMIT_WRITES, encoding="utf-8")
        draft.rename(self._home / "policies" / "extra.cedar")
        run("reload", "--config", self._config)

    def report(self, verb: str, *arguments: str, exit_code: int = 0) -> Object:
        """Run a verb such as "audit verify" on this deployment and parse what it prints."""
        command = (*verb.split(), "--config", str(self._config), "--json", *arguments)
        printed: Object = json.loads(run(*command, exit_code=exit_code))
        return printed


def binary() -> Path:
    if "HORNWORK" not in os.environ:
        raise RuntimeError("set HORNWORK to the binary's path, or run scripts/interop")
    return Path(os.environ["HORNWORK"]).resolve()


def read_secret(path: str) -> bytes:
    return Path(path).read_bytes().rstrip(b"\r\n")


def run(*arguments: str | Path, exit_code: int = 0) -> str:
    done = subprocess.run(
        [binary(), *arguments], capture_output=True, encoding="utf-8", timeout=PATIENCE_SECONDS
    )
    assert done.returncode == exit_code, f"{arguments}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@contextmanager
def serve(config: Path) -> Iterator[str]:
    # The log goes to our own stderr, which pytest shows beside a failure.
    command: list[str | Path] = [binary(), "serve", "--config", config, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            readable, _, _ = select.select([process.stdout], [], [], PATIENCE_SECONDS)
            line = process.stdout.readline() if readable else b""
            assert line, "the proxy did not become ready"
            yield json.loads(line)["url"]
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()
    assert process.returncode == 0, "the proxy did not stop cleanly on SIGTERM"
