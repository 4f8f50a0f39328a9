"""A JSON server on loopback that records what it is sent."""

import json
import ssl
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from drivers.clients import Object

Reply = tuple[int, Object, dict[str, str]]


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    text: str

    @property
    def body(self) -> Object:
        return dict(json.loads(self.text))


class Server(ThreadingHTTPServer):
    """Serves until `stack` closes."""

    request_queue_size = 128

    def __init__(self, stack: ExitStack, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.received: list[Request] = []
        self._tls = tls
        stack.enter_context(self)
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(self.shutdown)

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The proxy hangs up on a certificate that it does not trust, and on a slow answer.
        with (
            suppress(OSError),
            self._tls.wrap_socket(request, server_side=True) if self._tls else request as stream,
        ):
            super().finish_request(stream, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, document, headers = self.server.answer(Request(self.path, self.headers, text))
        body = json.dumps(document).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        pass
