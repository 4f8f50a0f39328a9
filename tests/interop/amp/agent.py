"""An agent that believes everything, so only a proxy can keep a message from it."""

import json
import uuid
from contextlib import ExitStack

from drivers.clients import Object

from .server import Reply, Request, Server
from .signer import AGENT, Key, timestamp


class Agent(Server):
    """Speaks AMP natively and inside A2A. `declared` goes into its manifest.

    A message's `context.respond` replaces members of the response to it. Fetches of its manifest
    and card are not recorded.
    """

    def __init__(self, stack: ExitStack, **declared: object) -> None:
        super().__init__(stack)
        self.url = f"http://{self.address}"
        self.key = Key()
        paths = ("message", "capabilities", "discover")
        endpoints = {name: f"{self.url}/api/amp/{name}" for name in paths}
        self.manifest = self.key.manifest(AGENT, endpoints=endpoints, **declared)
        self.card = {
            "name": "Tide tables",
            "description": "Knows the tides.",
            "version": "1.0.0",
            "supportedInterfaces": [
                {"url": self.url + path, "protocolBinding": binding, "protocolVersion": version}
                for binding, path in (("JSONRPC", "/rpc"), ("HTTP+JSON", "/rest"))
                for version in ("1.0", "0.3")
            ],
            "capabilities": {},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [],
        }

    def answer(self, request: Request) -> Reply:
        if request.path == "/.well-known/agent.json":
            return 200, self.manifest, {}
        if request.path == "/.well-known/agent-card.json":
            return 200, self.card, {}
        self.received.append(request)
        if request.path == "/rpc":
            call = request.body
            result = _task(call["params"])
            wrapped = {"task": result} if call["method"] == "SendMessage" else result
            return 200, {"jsonrpc": "2.0", "id": call["id"], "result": wrapped}, {}
        if request.path.startswith("/rest/"):
            return 200, {"task": _task(request.body)}, {}
        return 200, _respond(request.body if request.text else {"id": "earlier"}), {}


def envelope_in(params: Object) -> Object | None:
    for part in params.get("message", {}).get("parts", []):
        content = json.loads(part["text"]) if part.get("text", "")[:1] == "{" else part.get("data")
        if content and "amp" in content:
            return dict(content)
    return None


def _task(params: Object) -> Object:
    envelope = envelope_in(params)
    part = {"data": _respond(envelope)} if envelope else {"text": "At noon."}
    return {
        "id": params.get("id") or str(uuid.uuid4()),
        "contextId": str(uuid.uuid4()),
        "status": {"state": "TASK_STATE_COMPLETED"},
        "artifacts": [{"artifactId": "answer", "parts": [part]}],
    }


def _respond(message: Object) -> Object:
    context = message.get("context", {})
    return {
        "amp": "1.0",
        "id": str(uuid.uuid4()),
        "in_reply_to": message.get("id"),
        "from": {"id": AGENT},
        "status": "ok",
        "result": "At noon.",
        "timestamp": timestamp(),
        **context.get("respond", {}),
    }
