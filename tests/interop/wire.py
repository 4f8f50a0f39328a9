"""MCP by hand, for what the SDKs would not send and for what they hide of an answer."""

import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPResponse, HTTPSConnection
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from drivers.clients import Object
from drivers.process import PATIENCE_SECONDS

SESSIONS, STATELESS = "2025-11-25", "2026-07-28"
DENIED, RATE_LIMITED, IDENTIFYING = -31001, -31002, -31003
CLIENT_INFO = {"name": "wire", "version": "1"}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    text: str

    @property
    def message(self) -> Object:
        """The JSON body, or the last message of a stream."""
        is_stream = self.headers.get_content_type() == "text/event-stream"
        messages = list(_events(iter(self.text.split("\n")))) if is_stream else []
        return messages[-1] if is_stream else dict(json.loads(self.text))

    @property
    def result(self) -> Object:
        assert self.status == 200, self.text
        assert "result" in self.message, self.text
        return dict(self.message["result"])

    @property
    def error(self) -> Object:
        assert "error" in self.message, self.text
        return dict(self.message["error"])

    @property
    def outcome(self) -> Any:
        """The JSON in a tool result's text, which is where AMMP puts results and errors."""
        return json.loads(self.result["content"][0]["text"])


class Caller:
    """Holds a session after `connect`, and speaks 2026-07-28 without one."""

    def __init__(
        self, stack: ExitStack, url: str, token: str = "", tls: ssl.SSLContext | None = None
    ) -> None:
        self.url = url
        self.token = token
        self.session: str | None = None
        self.revision = STATELESS
        self._stack = stack
        self._tls = tls
        self._ids = count(1)

    def connect(self) -> "Caller":
        assert self.initialize().result["protocolVersion"] == SESSIONS
        assert self.post({"method": "notifications/initialized"}).status == 202
        return self

    def at(self, url: str) -> "Caller":
        """The same caller, in the same session, at another URL."""
        moved = copy(self)
        moved.url = url
        return moved

    def initialize(self, **params: object) -> Answer:
        self.revision, self.session = SESSIONS, None
        usual = {"protocolVersion": SESSIONS, "capabilities": {}, "clientInfo": CLIENT_INFO}
        answer = self.request("initialize", usual | params)
        self.session = answer.headers["Mcp-Session-Id"]
        return answer

    def call(self, tool: str, /, **arguments: object) -> Answer:
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def request(
        self,
        method: str,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        return _read(self.begin(method, params, headers))

    def begin(
        self,
        method: str,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> HTTPResponse:
        """Returns as soon as the answer's head has come."""
        params, mirrored = dict(params or {}), {}
        if self.revision == STATELESS:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
            } | params.get("_meta", {})
            mirrored["Mcp-Method"] = method
            if name := params.get("name") or params.get("uri"):
                mirrored["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return self._open("POST", json.dumps(message), {**mirrored, **(headers or {})})

    def post(self, message: Object) -> Answer:
        return self.send("POST", json.dumps({"jsonrpc": "2.0"} | message))

    def send(
        self, method: str, body: str | None = None, headers: Mapping[str, str] | None = None
    ) -> Answer:
        return _read(self._open(method, body, headers or {}))

    def open_stream(self) -> HTTPResponse:
        """The stream on which the server speaks unasked. It ends only if something ends it."""
        if self.revision == STATELESS:
            wanted = {"notifications": {"toolsListChanged": True}}
            response = self.begin("subscriptions/listen", wanted)
        else:
            response = self._open("GET", None, {})
        assert response.status == 200, response.read()
        assert response.headers.get_content_type() == "text/event-stream", response.read()
        return response

    def _open(self, method: str, body: str | None, headers: Mapping[str, str]) -> HTTPResponse:
        url = urlsplit(self.url)
        connection = (
            HTTPSConnection(url.netloc, timeout=PATIENCE_SECONDS, context=self._tls)
            if self._tls
            else HTTPConnection(url.netloc, timeout=PATIENCE_SECONDS)
        )
        self._stack.enter_context(closing(connection))
        usual = {
            "Accept": "application/json, text/event-stream",
            "Authorization": self.token and f"Bearer {self.token}",
            "Connection": "close",
            "Content-Type": body and "application/json",
            "MCP-Protocol-Version": self.revision,
            "Mcp-Session-Id": self.session,
        }
        sent = {name: value for name, value in {**usual, **headers}.items() if value}
        target = self.url.removeprefix(f"{url.scheme}://{url.netloc}")
        connection.request(method, target, body and body.encode(), sent)
        return self._stack.enter_context(connection.getresponse())


def messages(stream: HTTPResponse) -> Iterator[Object]:
    """Each message as it arrives. Raises TimeoutError if the stream stays open and silent."""
    return _events(line.decode() for line in stream)


def _events(lines: Iterator[str]) -> Iterator[Object]:
    for line in lines:
        if line.startswith("data:") and (data := line.removeprefix("data:").strip()):
            yield json.loads(data)


def _read(response: HTTPResponse) -> Answer:
    with response:
        return Answer(response.status, response.headers, response.read().decode())
