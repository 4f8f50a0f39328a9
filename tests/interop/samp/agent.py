"""The agent's side. It has no replay cache, so only a proxy can stop a second run."""

import copy
import uuid
from collections import Counter
from collections.abc import Callable

from . import pdu
from .pdu import Object, SampError
from .peer import Receiver, Reply, Sender
from .transport import Link, Received, Tls

CAPABILITIES = ["query", "push", "subscribe", "unsubscribe", "config", "exec"]

_NOT_CATEGORIES = {"exec_policy", "config_policy", "deployment"}


class Agent(Receiver):
    """Serves a profile."""

    def __init__(self, profile: Object, secret: bytes | None, tls: Tls | None = None) -> None:
        super().__init__(secret, tls)
        self.profile = copy.deepcopy(profile)
        self.agent_id: str = profile["agent_id"]
        self.values: Object = {
            f"{category}.{name}": value
            for category, fields in self.profile.items()
            if isinstance(fields, dict) and category not in _NOT_CATEGORIES
            for name, value in fields.items()
        }
        self.subscriptions: set[str] = set()
        self.on_subscribe: Callable[[str], object] = lambda _: None
        """Called with each new subscription's id, before the reply is sent."""
        self.exec_runs = 0

    def _operate(self, request: Object, received: Received) -> Object:
        if request["agent_id"] != self.agent_id:
            raise SampError("invalid_value", "not a request for this agent")
        operation = {
            "query": self._query,
            "subscribe": self._subscribe,
            "unsubscribe": self._unsubscribe,
            "config": self._config,
            "exec": self._exec,
        }.get(request["type"])
        if operation is None:
            raise SampError("unknown_type", request["type"])
        return operation(request["payload"])

    def _query(self, payload: Object) -> Object:
        values = {name: self.values[name] for name in payload["fields"] if name in self.values}
        if not values:
            raise SampError("unknown_field", "none of the fields is exposed")
        return {"values": values, "unknown": [f for f in payload["fields"] if f not in values]}

    def _subscribe(self, payload: Object) -> Object:
        ttl = payload.get("ttl_seconds", 300)
        renew_before = pdu.timestamp(ttl)
        identifier = f"sub-{uuid.uuid4().hex[:8]}"
        self.subscriptions.add(identifier)
        self.on_subscribe(identifier)
        return {"subscription_id": identifier, "ttl_seconds": ttl, "renew_before": renew_before}

    def _unsubscribe(self, payload: Object) -> Object:
        known = payload["subscription_id"] in self.subscriptions
        self.subscriptions.discard(payload["subscription_id"])
        return {"cancelled": known}

    def _config(self, payload: Object) -> Object:
        policy = self.profile.get("config_policy", {})
        if not policy.get("enabled"):
            raise SampError("config_disabled", "CONFIG is off")
        fields = payload["fields"]
        applied = {f: value for f, value in fields.items() if f in policy["writable_fields"]}
        self.values.update(applied)
        rejected = [{"field": f, "reason": "read_only"} for f in fields if f not in applied]
        return {"applied": list(applied), "rejected": rejected}

    def _exec(self, payload: Object) -> Object:
        policy = self.profile.get("exec_policy", {})
        if not policy.get("enabled") or payload["command"] not in policy["allowed_commands"]:
            raise SampError("exec_disabled", "EXEC is off for this command")
        self.exec_runs += 1
        output = {"run": self.exec_runs, "params": payload.get("params", {})}
        return {"result": "success", "output": output}


class AgentClient(Sender):
    """What an agent sends to its manager, over one link."""

    def __init__(self, link: Link, agent: Agent) -> None:
        super().__init__(link, agent.agent_id, agent.secret)
        self._agent = agent
        self._sequences: Counter[str] = Counter()

    def discover(self) -> Reply:
        agent = self._agent
        reply = self.call(
            "discover",
            {"profile": agent.profile, "endpoint": agent.url, "capabilities": CAPABILITIES},
        )
        agent.agent_id = self.agent_id = reply.payload.get("assigned_id", self.agent_id)
        return reply

    def ping(self) -> Reply:
        return self.call("ping", {})

    def push(self, event: str, data: Object, subscription_id: str | None = None) -> Object:
        """Send an event and give the PDU as sent. `reply_to` reads a refusal of it."""
        stream: Object = {}
        if subscription_id is not None:
            self._sequences[subscription_id] += 1
            stream["subscription_id"] = subscription_id
            stream["sequence"] = self._sequences[subscription_id]
        payload = {"event": event, "data": data, "category": "system"}
        notification = self.request("push", payload | {"event_id": str(uuid.uuid4())}, **stream)
        self.link.send(self.encode(notification))
        return notification
