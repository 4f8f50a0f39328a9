"""The manager's side: a client for each agent, and a server that agents announce themselves to."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import pdu
from .pdu import Object, SampError
from .peer import Receiver, Reply, Sender
from .transport import TIMEOUT_SECONDS, Received, SocketLink


class Manager(Sender):
    """Manages one agent over one link."""

    def query(self, *fields: str) -> Reply:
        return self.call("query", {"fields": list(fields)})

    def subscribe(self, category: str, event_types: Sequence[str], ttl_seconds: int) -> Reply:
        return self.call(
            "subscribe",
            {"category": category, "event_types": list(event_types), "ttl_seconds": ttl_seconds},
        )

    def unsubscribe(self, subscription_id: str) -> Reply:
        return self.call("unsubscribe", {"subscription_id": subscription_id})

    def config(self, fields: Object) -> Reply:
        return self.call("config", {"fields": fields, "scope": "agent"})

    def exec(self, command: str, params: Object) -> Reply:
        return self.call("exec", {"command": command, "params": params})


@dataclass(frozen=True)
class Enrolment:
    agent_id: str
    """The assigned id, if there is one."""
    endpoint: str
    profile: Object
    capabilities: list[str]
    socket: SocketLink | None
    """The WebSocket that the DISCOVER came by, if it came by one."""


class ManagerServer(Receiver):
    """Trusts every agent that has the secret. It checks no subscription: a proxy must."""

    def __init__(self, secret: bytes | None) -> None:
        super().__init__(secret)
        self.registry: dict[str, Enrolment] = {}
        """By the id that each agent announced."""
        self.assignments: dict[str, str] = {}
        """The id to assign, by the id that will be announced."""
        self._events: list[Object] = []

    def next_event(self) -> Object:
        """Wait for the oldest accepted PUSH that has not been taken yet."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._events, TIMEOUT_SECONDS):
                raise TimeoutError("no PUSH came")
            return self._events.pop(0)

    def forget_traffic(self) -> None:
        with self._changed:
            self.received.clear()
            self._events.clear()

    def _operate(self, request: Object, received: Received) -> Object | None:
        if request["type"] == "discover":
            return self._discover(request["agent_id"], request["payload"], received.socket)
        if request["type"] not in ("ping", "push"):
            raise SampError("unknown_type", request["type"])
        if all(entry.agent_id != request["agent_id"] for entry in self.registry.values()):
            raise SampError("policy_denied", "no agent is enrolled under this id")
        if request["type"] == "ping":
            return {"status": "operational"}
        self._events.append(request)
        return None

    def _discover(self, announced: str, payload: Object, socket: SocketLink | None) -> Object:
        if payload["profile"]["agent_id"] != announced:
            raise SampError("profile_invalid", "the profile is another agent's")
        agent_id = self.assignments.get(announced, announced)
        self.registry[announced] = Enrolment(
            agent_id, payload["endpoint"], payload["profile"], payload["capabilities"], socket
        )
        response = {"state": "trusted", "manager_version": pdu.VERSION}
        return response if agent_id == announced else response | {"assigned_id": agent_id}
