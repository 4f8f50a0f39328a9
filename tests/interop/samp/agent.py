"""The agent's side. It has no replay cache, so only a proxy can stop a second run."""

import copy
import socket
import ssl
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from . import pdu
from .pdu import Encoder, Object, SampError

# A member of this name, in the envelope or the payload, is copied to the same place in the reply.
ECHO = "x_echo"

_NOT_CATEGORIES = {"exec_policy", "config_policy", "deployment"}
_STATUS = {"auth_failed": 401, "exec_disabled": 403, "config_disabled": 403, "replay_detected": 409}


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path
    client_ca: Path | None = None
    """When given, every client must show a certificate from this authority."""

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        if self.client_ca is not None:
            context.load_verify_locations(self.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return context


@dataclass(frozen=True)
class Received:
    path: str
    headers: list[tuple[str, str]]
    body: bytes

    @property
    def pdu(self) -> Object:
        return pdu.decode(self.body)


class Agent:
    """Serves a profile inside a `with` block. With no secret it neither verifies nor signs."""

    def __init__(self, profile: Object, secret: bytes | None, tls: Tls | None = None) -> None:
        self.profile = copy.deepcopy(profile)
        self.agent_id: str = profile["agent_id"]
        self.secret = secret
        self.encode: Encoder = pdu.encode
        self.values: Object = {
            f"{category}.{name}": value
            for category, fields in self.profile.items()
            if isinstance(fields, dict) and category not in _NOT_CATEGORIES
            for name, value in fields.items()
        }
        self.received: list[Received] = []
        self.subscriptions: set[str] = set()
        self.exec_runs = 0
        self._lock = threading.Lock()
        self._server = _Server(self, tls.context() if tls else None)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/samp"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()

    def answer(self, received: Received) -> tuple[int, bytes]:
        """The HTTP status and body for one request."""
        with self._lock:
            self.received.append(received)
            request: Object = {}
            secret = None
            try:
                request = received.pdu
                self._authenticate(request)
                secret = self.secret
                status, direction, payload = 200, "response", self._operate(request)
            except SampError as failure:
                error = {
                    "code": failure.code,
                    "detail": failure.detail,
                    "timestamp": pdu.timestamp(),
                }
                status, direction = _STATUS.get(failure.code, 400), "error"
                payload = {"error": error}
            kind = request.get("type", "unknown")
            reply = pdu.envelope(kind, direction, self.agent_id, payload, request.get("request_id"))
            for source, target in ((request, reply), (request.get("payload", {}), payload)):
                if ECHO in source:
                    target[ECHO] = source[ECHO]
            return status, self.encode(reply if secret is None else pdu.sign(reply, secret))

    def _authenticate(self, request: Object) -> None:
        if not pdu.is_fresh(request):
            raise SampError("replay_detected", "the timestamp is outside the window")
        if self.secret is not None and not pdu.verify(request, self.secret):
            raise SampError("auth_failed", "the tag is missing or wrong")

    def _operate(self, request: Object) -> Object:
        if request["version"] != pdu.VERSION:
            raise SampError("version_unsupported", request["version"])
        if request["direction"] != "request" or request["agent_id"] != self.agent_id:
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
        try:
            return operation(request["payload"])
        except (AttributeError, KeyError, TypeError) as error:
            raise SampError("schema_mismatch", repr(error)) from error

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


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, agent: Agent, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.agent = agent
        self.tls = tls

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The handshake runs here, on the connection's thread, so it cannot hold up the listener.
        with suppress(ConnectionError, ssl.SSLError):
            sock: socket.socket = request
            if self.tls is not None:
                sock = self.tls.wrap_socket(sock, server_side=True)
            with sock:
                super().finish_request(sock, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", "0")))
        status, reply = self.server.agent.answer(Received(self.path, self.headers.items(), body))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: `Agent.received` is the record."""
