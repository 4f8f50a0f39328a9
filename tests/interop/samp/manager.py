"""The manager's side: sends requests and checks every reply."""

import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from . import pdu
from .pdu import Encoder, Object

_TIMEOUT_SECONDS = 30


class BadReplyError(Exception):
    """The reply is not an authentic, fresh answer to the request."""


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


class Manager:
    """One keep-alive connection to one agent. With no secret, authentication is off."""

    def __init__(
        self,
        url: str,
        agent_id: str,
        secret: bytes | None,
        *,
        key_id: str | None = None,
        ca_file: Path | None = None,
        identity: tuple[Path, Path] | None = None,
        tls_version: ssl.TLSVersion | None = None,
    ) -> None:
        self.agent_id = agent_id
        self.secret = secret
        self.key_id = key_id
        self.encode: Encoder = pdu.encode
        parts = urlsplit(url)
        self._path = parts.path
        self._connection: HTTPConnection
        if parts.scheme == "https":
            context = ssl.create_default_context(cafile=ca_file)
            if identity is not None:
                context.load_cert_chain(*identity)
            if tls_version is not None:
                context.minimum_version = context.maximum_version = tls_version
            self._connection = HTTPSConnection(
                parts.netloc, timeout=_TIMEOUT_SECONDS, context=context
            )
        else:
            self._connection = HTTPConnection(parts.netloc, timeout=_TIMEOUT_SECONDS)

    def close(self) -> None:
        self._connection.close()

    @property
    def negotiated_tls(self) -> str | None:
        sock = self._connection.sock
        return sock.version() if isinstance(sock, ssl.SSLSocket) else None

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

    def call(self, kind: str, payload: Object) -> Reply:
        return self.send(self.request(kind, payload))

    def request(self, kind: str, payload: Object, **fields: object) -> Object:
        """Build and sign a request; `fields` add to the envelope or replace parts of it."""
        request = pdu.envelope(kind, "request", self.agent_id, payload)
        if self.key_id is not None:
            request["key_id"] = self.key_id
        request.update(fields)
        return request if self.secret is None else pdu.sign(request, self.secret)

    def send(self, request: Object) -> Reply:
        """Send a request as it stands, so that it can be a retry or an altered one."""
        self._connection.request(
            "POST", self._path, self.encode(request), {"Content-Type": "application/json"}
        )
        response = self._connection.getresponse()
        body = response.read()
        if response.headers.get_content_type() != "application/json":
            raise BadReplyError(f"status {response.status} without JSON: {body!r}")
        reply = pdu.decode(body)
        self._check(request, response.status, reply)
        return Reply(response.status, reply, signed="auth_tag" in reply)

    def _check(self, request: Object, status: int, reply: Object) -> None:
        expected = {name: request[name] for name in ("request_id", "type", "agent_id")}
        expected |= {"version": pdu.VERSION, "direction": "response" if status == 200 else "error"}
        for name, value in expected.items():
            if reply[name] != value:
                raise BadReplyError(f"{name} should be {value!r} in {reply}")
        if not pdu.is_fresh(reply):
            raise BadReplyError(f"stale timestamp in {reply}")
        # A receiver that could not authenticate us has no key to sign its refusal with.
        if self.secret is None or (status != 200 and "auth_tag" not in reply):
            return
        if not pdu.verify(reply, self.secret):
            raise BadReplyError(f"missing or wrong tag in {reply}")
