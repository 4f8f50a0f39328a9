"""What the manager and the agent share: each sends some PDUs and receives the others."""

import threading
from dataclasses import dataclass
from typing import Self

from . import pdu
from .pdu import Encoder, Object, SampError
from .transport import (
    ACCEPTED,
    FRAME,
    BadReplyError,
    Link,
    Listener,
    Received,
    Tls,
)

# A member of this name, in the envelope or the payload, is copied to the same place in the reply.
ECHO = "x_echo"

_STATUS = {
    "auth_failed": 401,
    "exec_disabled": 403,
    "config_disabled": 403,
    "policy_denied": 403,
    "replay_detected": 409,
}


def _direction(kind: str) -> str:
    return "notification" if kind == "push" else "request"


@dataclass(frozen=True)
class Reply:
    status: int
    pdu: Object
    signed: bool

    @property
    def payload(self) -> Object:
        payload: Object = self.pdu["payload"]
        return payload

    @property
    def code(self) -> str | None:
        """The error code, or None for a response."""
        return str(self.payload["error"]["code"]) if self.pdu["direction"] == "error" else None


class Sender:
    """Sends about one agent and checks every reply. With no secret, authentication is off."""

    def __init__(
        self, link: Link, agent_id: str, secret: bytes | None, *, key_id: str | None = None
    ) -> None:
        self.link = link
        self.agent_id = agent_id
        self.secret = secret
        self.key_id = key_id
        self.encode: Encoder = pdu.encode

    def call(self, kind: str, payload: Object) -> Reply:
        return self.send(self.request(kind, payload))

    def request(self, kind: str, payload: Object, **fields: object) -> Object:
        """Build and sign a PDU; `fields` add to the envelope or replace parts of it."""
        request = pdu.envelope(kind, _direction(kind), self.agent_id, payload)
        if self.key_id is not None:
            request["key_id"] = self.key_id
        request.update(fields)
        return request if self.secret is None else pdu.sign(request, self.secret)

    def send(self, request: Object) -> Reply:
        """Send a request as it stands, so that it can be a retry or an altered one."""
        self.link.send(self.encode(request))
        return self.reply_to(request)

    def reply_to(self, request: Object) -> Reply:
        """The next reply, which must answer `request`. A PUSH has one only if it is refused."""
        status, body = self.link.receive()
        reply = pdu.decode(body)
        self._check(request, status, reply)
        return Reply(status, reply, signed="auth_tag" in reply)

    def _check(self, request: Object, status: int, reply: Object) -> None:
        refused = reply["direction"] == "error" if status == FRAME else status != 200
        expected = {name: request[name] for name in ("request_id", "type", "agent_id")}
        expected |= {"version": pdu.VERSION, "direction": "error" if refused else "response"}
        for name, value in expected.items():
            if reply[name] != value:
                raise BadReplyError(f"{name} should be {value!r} in {reply}")
        if not pdu.is_fresh(reply):
            raise BadReplyError(f"stale timestamp in {reply}")
        # A receiver that could not authenticate us has no key to sign its refusal with.
        if self.secret is None or (refused and "auth_tag" not in reply):
            return
        if not pdu.verify(reply, self.secret):
            raise BadReplyError(f"missing or wrong tag in {reply}")


class Receiver:
    """Listens inside a `with` block. With no secret it neither verifies nor signs."""

    def __init__(self, secret: bytes | None, tls: Tls | None = None) -> None:
        self.secret = secret
        self.encode: Encoder = pdu.encode
        self.received: list[Received] = []
        """Everything that arrived other than replies, whether or not it was accepted."""
        self._changed = threading.Condition()
        self._listener = Listener(self.answer, tls)
        self.url = self._listener.url

    def __enter__(self) -> Self:
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.stop()

    def answer(self, received: Received) -> tuple[int, bytes]:
        """The HTTP status and body for one request or notification."""
        with self._changed:
            self.received.append(received)
            self._changed.notify_all()
            request: Object = {}
            secret = None
            try:
                request = received.pdu
                self._authenticate(request)
                secret = self.secret
                result = self._dispatch(request, received)
                if result is None:
                    return ACCEPTED, b""
                status, direction, payload = 200, "response", result
            except SampError as failure:
                error = {
                    "code": failure.code,
                    "detail": failure.detail,
                    "timestamp": pdu.timestamp(),
                }
                status, direction = _STATUS.get(failure.code, 400), "error"
                payload = {"error": error}
            kind, agent_id = request.get("type", "unknown"), request.get("agent_id", "unknown")
            reply = pdu.envelope(kind, direction, agent_id, payload, request.get("request_id"))
            for source, target in ((request, reply), (request.get("payload", {}), payload)):
                if ECHO in source:
                    target[ECHO] = source[ECHO]
            return status, self.encode(reply if secret is None else pdu.sign(reply, secret))

    def _operate(self, request: Object, received: Received) -> Object | None:
        """The response's payload, or None for a notification."""
        raise NotImplementedError

    def _authenticate(self, request: Object) -> None:
        if not pdu.is_fresh(request):
            raise SampError("replay_detected", "the timestamp is outside the window")
        if self.secret is not None and not pdu.verify(request, self.secret):
            raise SampError("auth_failed", "the tag is missing or wrong")

    def _dispatch(self, request: Object, received: Received) -> Object | None:
        if request["version"] != pdu.VERSION:
            raise SampError("version_unsupported", request["version"])
        if request["direction"] != _direction(request["type"]):
            raise SampError("invalid_value", "the direction does not suit the type")
        try:
            return self._operate(request, received)
        except (AttributeError, KeyError, TypeError) as error:
            raise SampError("schema_mismatch", repr(error)) from error
