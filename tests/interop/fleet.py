"""Runs the real binary in front of a manager that learns of its agents only from DISCOVER."""

import json
import secrets
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness import PATIENCE_SECONDS, PERMIT_WRITES, binary, profile, read_secret, run, serve
from samp.agent import Agent, AgentClient
from samp.manager import Manager, ManagerServer
from samp.pdu import Object
from samp.peer import Reply
from samp.transport import HttpLink, Link, open_socket

# With "agent-socket" everything uses one socket that the agent opened. With "manager-socket" the
# agent enrols by HTTP, and everything after that uses one socket that the manager opened.
Arrangement = Literal["http", "agent-socket", "manager-socket"]
SOCKETS: list[Arrangement] = ["agent-socket", "manager-socket"]
ARRANGEMENTS: list[Arrangement] = ["http", *SOCKETS]

# Their secrets are written before the proxy starts, which saves a reload for each agent.
_AGENTS = 128


@dataclass(frozen=True)
class Pair:
    """An enrolled agent and its manager. Neither has received anything since enrolment."""

    announced_id: str
    discovery: Reply
    agent: Agent
    uplink: AgentClient
    manager: Manager
    server: ManagerServer

    def assert_agent_got_nothing(self) -> None:
        """A QUERY goes first, so that anything still on its way has the time to arrive."""
        assert self.manager.query("system.status").code is None
        assert [seen.pdu["type"] for seen in self.agent.received] == ["query"]

    def assert_manager_got_nothing(self) -> None:
        """A PUSH goes first, so that anything still on its way has the time to arrive."""
        marker = self.uplink.push("status_change", {})
        assert self.server.next_event()["request_id"] == marker["request_id"]
        assert [seen.pdu["request_id"] for seen in self.server.received] == [marker["request_id"]]


class Fleet:
    """A manager and a proxy that permits CONFIG and EXEC, both stopped when `stack` closes."""

    def __init__(self, stack: ExitStack, directory: Path, settings: str = "") -> None:
        """`settings` is appended to the configuration, which ends in the upstream's table."""
        home = directory / "proxy"
        self._config = home / "hornwork.toml"
        self.server = stack.enter_context(ManagerServer(secret=None))

        flags = ["--protocol", "samp", "--fleet", "--upstream", self.server.url]
        flags += ["--endpoint", "http://127.0.0.1:*"]
        flags += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
        setup = json.loads(run("init", home, *flags, "--json"))
        self.server.secret = read_secret(setup["upstream_secret_file"])
        self.ca_file = Path(setup["ca_file"])

        self._unused = {f"agent-{n:03}": secrets.token_hex(32).encode() for n in range(_AGENTS)}
        for agent_id, secret in self._unused.items():
            file = Path(setup["secrets_dir"]) / f"{agent_id}.agent"
            file.touch(mode=0o600)
            file.write_bytes(secret + b"\n")
        (home / "policies" / "extra.cedar").write_text(PERMIT_WRITES, encoding="utf-8")
        with self._config.open("a", encoding="utf-8") as config:
            config.write(f"\n{settings}\n")
        self.url = stack.enter_context(serve(self._config)) + "/samp"

    def new_agent(self, stack: ExitStack, **changes: object) -> Agent:
        """An agent that has a secret but has not enrolled. `changes` replace profile members."""
        agent_id, secret = self._unused.popitem()
        self.server.forget_traffic()
        return stack.enter_context(Agent(profile() | changes | {"agent_id": agent_id}, secret))

    def dial(self, stack: ExitStack, agent: Agent, *, websocket: bool) -> AgentClient:
        if websocket:
            socket = stack.enter_context(open_socket(self.url, agent.answer, self.ca_file))
            return AgentClient(socket, agent)
        return AgentClient(self._http(stack, self.url), agent)

    def enrol(
        self, stack: ExitStack, arrangement: Arrangement, *, assign: bool = False, **changes: object
    ) -> Pair:
        agent = self.new_agent(stack, **changes)
        announced_id = agent.agent_id
        if assign:
            self.server.assignments[announced_id] = f"assigned-{announced_id}"
        uplink = self.dial(stack, agent, websocket=arrangement == "agent-socket")
        discovery = uplink.discover()
        assert discovery.payload.get("state") == "trusted", discovery

        entry = self.server.registry[announced_id]
        link: Link
        if arrangement == "agent-socket":
            assert entry.socket is not None, "the DISCOVER did not come by WebSocket"
            link = entry.socket
        elif arrangement == "manager-socket":
            link = stack.enter_context(
                open_socket(entry.endpoint, self.server.answer, self.ca_file)
            )
        else:
            link = self._http(stack, entry.endpoint)
        manager = Manager(link, entry.agent_id, self.server.secret)

        if arrangement == "manager-socket":
            # The proxy opens its own socket to the agent once it has admitted a frame.
            assert manager.query("system.status").code is None
            socket = agent.received.pop().socket
            assert socket is not None, "the QUERY did not come by WebSocket"
            uplink = AgentClient(socket, agent)
        self.server.forget_traffic()
        return Pair(announced_id, discovery, agent, uplink, manager, self.server)

    def operate(self, verb: Literal["quarantine", "release", "revoke"], agent_id: str) -> None:
        run("agent", verb, agent_id, "--config", self._config)

    def trust(self, agent_id: str) -> str:
        shown = json.loads(run("agent", "show", agent_id, "--config", self._config, "--json"))
        return str(shown["trust"])

    def causes(self, refusal: Reply) -> list[str]:
        """What the audit log gives as the cause. The record may be written after the reply."""
        decision_id = refusal.payload["error"]["decision_id"]
        command: list[str | Path] = [binary(), "audit", "show", decision_id, "--json"]
        command += ["--config", self._config]
        deadline = time.monotonic() + 10
        while True:
            done = subprocess.run(
                command, capture_output=True, encoding="utf-8", timeout=PATIENCE_SECONDS
            )
            records: list[Object] = json.loads(done.stdout) if done.returncode == 0 else []
            if records:
                return [record["cause"] for record in records if record.get("cause")]
            assert time.monotonic() < deadline, f"no record of {decision_id}\n{done.stderr}"
            time.sleep(0.05)

    def _http(self, stack: ExitStack, url: str) -> HttpLink:
        link = HttpLink(url, self.ca_file)
        stack.callback(link.close)
        return link
