"""An agent behind the real binary, and the ways of sending it a message."""

import json
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from drivers.clients import Object
from gateway import Gateway
from wire import Answer

from .agent import Agent, envelope_in
from .server import Request
from .signer import AGENT, Key, message

Via = Literal["native", "text", "data", "metadata"]
ENVELOPES: list[Via] = ["native", "text", "data"]
EVERY_WAY: list[Via] = [*ENVELOPES, "metadata"]
TYPES = ["query", "discover", "delegate", "collaborate", "route", "notify", "negotiate"]
LEVELS = ["read-only", "read-write", "full"]
MESSAGE_PATH = "/api/amp/message"
# Anonymous callers and unlisted signers share one rate, which a test could outrun.
UNHURRIED = "[limits]\nanonymous_per_second = 100000\n"


@dataclass(frozen=True)
class Sender:
    id: str
    key: Key | None = None
    token: str = ""

    @staticmethod
    def did_key() -> "Sender":
        key = Key()
        return Sender(key.did, key)

    def write(self, kind: str = "query", level: str = "read-only", **members: object) -> Object:
        written = message(self.id, kind, level, **members)
        return self.key.sign(written) if self.key else written


@dataclass(frozen=True)
class Outcome:
    answer: Answer
    arrived: list[Request]

    @property
    def code(self) -> str | None:
        """AMP's code for the proxy's refusal, wherever the binding puts it."""
        return code_of(self.answer)

    @property
    def verdict(self) -> str:
        """Either "ok" and the agent got it once, or a code and the agent got nothing."""
        assert len(self.arrived) == (0 if self.code else 1), self.answer.text
        return self.code or "ok"

    @property
    def request(self) -> Request:
        assert self.verdict == "ok", self.answer.text
        return self.arrived[0]

    @property
    def envelope(self) -> Object:
        """As the agent got it."""
        body = self.request.body
        return envelope_in(body.get("params", {})) or body

    @property
    def told(self) -> tuple[str | None, str | None]:
        """The tier and the identity that the agent was given."""
        return self.request.headers["Hornwork-Tier"], self.request.headers["Hornwork-Identity"]


class Site:
    """`flags` go to `init`, and `declared` into the agent's manifest."""

    def __init__(
        self, stack: ExitStack, directory: Path, shared: Path, *flags: str, **declared: object
    ) -> None:
        self.agent = Agent(stack, **declared)
        self.gateway = Gateway(stack, directory, shared, "amp", self.agent.url, *flags)
        self.client = Sender("client", token=self.gateway.token)
        self.owner = Sender(AGENT, self.agent.key)

    def pin(self, peer: str, manifest: Object) -> str:
        """The table for a peer that is known by this manifest."""
        (self.gateway.home / f"{peer}.json").write_text(json.dumps(manifest), encoding="utf-8")
        return listed(peer, manifest["id"]) + f'manifest_file = "{peer}.json"\n'

    def send(
        self,
        sender: Sender,
        kind: str = "query",
        level: str = "read-only",
        via: Via = "native",
        **members: object,
    ) -> Outcome:
        return self.deliver(sender.write(kind, level, **members), via, sender.token)

    def deliver(self, envelope: Object, via: Via = "native", token: str = "") -> Outcome:
        return self.request(*carry(envelope, via), token)

    def request(
        self,
        path: str,
        body: Object | None = None,
        token: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> Outcome:
        before = len(self.agent.received)
        answer = self.exchange(path, body, token, headers)
        return Outcome(answer, self.agent.received[before:])

    def exchange(
        self,
        path: str,
        body: Object | None = None,
        token: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        caller = self.gateway.caller(token, self.gateway.url + path)
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        answer = caller.send(method, text, {"MCP-Protocol-Version": "", **(headers or {})})
        if path.startswith("/api/amp/"):
            # AMP's SDKs mangle any other status.
            assert answer.status == 200, answer.text
        return answer


def code_of(answer: Answer) -> str | None:
    if "error" not in answer.message:
        assert answer.status == 200, answer.text
        return None
    error = answer.error
    if "amp" in answer.message:
        assert answer.message["status"] in ("refused", "error"), answer.text
        return str(error["code"])
    (info,) = error.get("data") or error["details"]
    return str(info["metadata"]["code"])


def listed(peer: str, id: str, tier: str = "trusted", compartment: str = "default") -> str:
    return (
        f'[peers.{peer}]\ntrust = "trusted"\ncompartment = "{compartment}"\n'
        f'tier = "{tier}"\nidentities = ["{id}"]\n'
    )


def grant(*actions: str) -> str:
    """The table that lets senders whom the configuration does not list do these."""
    return f'[[grants]]\nfrom = "public"\nto = "default"\nactions = {json.dumps(actions)}\n'


def rpc(method: str, **params: object) -> Object:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def a2a_message(*parts: Object, **members: object) -> Object:
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, **members}


def send_message(*parts: Object, **members: object) -> Object:
    return rpc("SendMessage", message=a2a_message(*parts, **members))


def as_metadata(envelope: Object) -> Object:
    names = {name: "version" if name == "amp" else name.replace("_", "-") for name in envelope}
    return {f"x-amp-{names[name]}": value for name, value in envelope.items()}


def carry(envelope: Object, via: Via) -> tuple[str, Object]:
    """The path and the body."""
    match via:
        case "native":
            return MESSAGE_PATH, envelope
        case "text":
            return "/rpc", send_message({"text": json.dumps(envelope)})
        case "data":
            return "/rpc", send_message({"data": envelope})
        case "metadata":
            part = {"text": envelope["intent"]}
            return "/rpc", send_message(part, metadata=as_metadata(envelope))
