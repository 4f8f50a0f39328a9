"""HTTP (section 10.1) and WebSocket (section 10.2). Both carry bytes and check nothing."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Empty, Queue
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.connection import Connection
from websockets.sync.server import ServerConnection, serve

from . import pdu
from .pdu import Object, SampError

TIMEOUT_SECONDS = 30

ACCEPTED = 202
# A frame has no status of its own, so it is given that of the upgrade.
FRAME = 101


class BadReplyError(Exception):
    """The reply is not an authentic, fresh answer to the request."""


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
    socket: "SocketLink | None" = None
    """The WebSocket that it came by, or None for a POST."""

    @property
    def pdu(self) -> Object:
        return pdu.decode(self.body)


# Gives the HTTP status and the body, which is empty for an accepted notification.
Answer = Callable[[Received], tuple[int, bytes]]


class Link:
    """A way to a peer. Sending and reading are separate because a PUSH may get no reply."""

    def __init__(self) -> None:
        self.replies: Queue[tuple[int, bytes]] = Queue()

    def send(self, body: bytes) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def receive(self) -> tuple[int, bytes]:
        """The status and body of the oldest unread reply."""
        try:
            return self.replies.get(timeout=TIMEOUT_SECONDS)
        except Empty:
            raise BadReplyError("no reply came") from None


class HttpLink(Link):
    """One keep-alive connection."""

    def __init__(
        self,
        url: str,
        ca_file: Path | None = None,
        *,
        identity: tuple[Path, Path] | None = None,
        tls_version: ssl.TLSVersion | None = None,
    ) -> None:
        super().__init__()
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
                parts.netloc, timeout=TIMEOUT_SECONDS, context=context
            )
        else:
            self._connection = HTTPConnection(parts.netloc, timeout=TIMEOUT_SECONDS)

    @property
    def negotiated_tls(self) -> str | None:
        sock = self._connection.sock
        return sock.version() if isinstance(sock, ssl.SSLSocket) else None

    def send(self, body: bytes) -> None:
        self._connection.request("POST", self._path, body, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        reply = response.read()
        if (response.status, reply) == (ACCEPTED, b""):
            return
        if response.headers.get_content_type() != "application/json":
            raise BadReplyError(f"status {response.status} without JSON: {reply!r}")
        self.replies.put((response.status, reply))

    def close(self) -> None:
        self._connection.close()


class SocketLink(Link):
    """Either end of a WebSocket, which carries requests both ways whoever opened it."""

    def __init__(self, connection: Connection, answer: Answer) -> None:
        super().__init__()
        self._connection = connection
        self._answer = answer
        self._closed = threading.Event()

    def send(self, body: bytes) -> None:
        self._connection.send(body.decode())

    def close(self) -> None:
        self._connection.close()

    def receive(self) -> tuple[int, bytes]:
        status, body = super().receive()
        if not body:
            raise BadReplyError(f"the socket closed with {self._connection.close_code}")
        return status, body

    def wait_closed(self) -> int | None:
        """Wait for the socket to close, and give the code that the peer sent."""
        if not self._closed.wait(TIMEOUT_SECONDS):
            raise TimeoutError("the socket is still open")
        return self._connection.close_code

    def read_frames(self) -> None:
        """Answer requests and queue replies until the socket closes."""
        try:
            with suppress(ConnectionClosed):
                for frame in self._connection:
                    if not isinstance(frame, str):
                        self._connection.close(1003, "a PDU is a text frame")
                        return
                    self._take(frame.encode())
        finally:
            self._closed.set()
            self.replies.put((FRAME, b""))

    def _take(self, body: bytes) -> None:
        with suppress(SampError):
            if pdu.decode(body)["direction"] in ("response", "error"):
                self.replies.put((FRAME, body))
                return
        upgrade = self._connection.request
        assert upgrade is not None
        _, reply = self._answer(
            Received(upgrade.path, list(upgrade.headers.raw_items()), body, self)
        )
        if reply:
            self.send(reply)


@contextmanager
def open_socket(url: str, answer: Answer, ca_file: Path | None = None) -> Iterator[SocketLink]:
    """Upgrade at an http or https URL. `answer` takes the requests that come back down it."""
    context = None
    if url.startswith("https:"):
        context = ssl.create_default_context(cafile=ca_file)
        # The library reads on one thread while it writes on another, which OpenSSL does not
        # make safe while it handles the tickets that follow a TLS 1.3 handshake.
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    # Without proxy=None the library would follow the environment's proxy settings.
    with connect(
        "ws" + url.removeprefix("http"), ssl=context, proxy=None, open_timeout=TIMEOUT_SECONDS
    ) as connection:
        link = SocketLink(connection, answer)
        reader = threading.Thread(target=link.read_frames, daemon=True)
        reader.start()
        try:
            yield link
        finally:
            link.close()
            reader.join(TIMEOUT_SECONDS)


class Listener(ThreadingHTTPServer):
    """One loopback port for POST and, when it has no TLS, for WebSocket upgrades too."""

    request_queue_size = 128

    def __init__(self, answer: Answer, tls: Tls | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/samp"
        self._tls = tls.context() if tls else None
        self._open: set[socket.socket] = set()
        # Never started: it is only handed the connections that begin with a GET.
        self._upgrades = serve(self._serve_socket, sock=self.socket)
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,))

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.shutdown()
        self._thread.join()
        # A pooled connection left open could be taken for one to the port's next owner.
        for sock in self._open.copy():
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self._upgrades.shutdown_watcher.close()
        self._upgrades.shutdown_notifier.close()
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The handshake runs here, on the connection's thread, so it cannot hold up the listener.
        sock: socket.socket = request
        try:
            with suppress(ConnectionError, ssl.SSLError):
                if self._tls is not None:
                    sock = self._tls.wrap_socket(sock, server_side=True)
                self._open.add(sock)
                with sock:
                    if self._tls is None and sock.recv(1, socket.MSG_PEEK) == b"G":
                        self._upgrades.handler(sock, client_address)
                    else:
                        super().finish_request(sock, client_address)
        finally:
            self._open.discard(sock)

    def _serve_socket(self, connection: ServerConnection) -> None:
        SocketLink(connection, self.answer).read_frames()


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", "0")))
        status, reply = self.server.answer(Received(self.path, self.headers.items(), body))
        self.send_response(status)
        if reply:
            self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: the receiver keeps the record."""
