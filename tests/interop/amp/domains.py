"""Every name under senders.example, served over HTTPS on loopback."""

import json
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from drivers.clients import Object
from drivers.process import PATIENCE_SECONDS

from .server import Reply, Request, Server

ZONE = "senders.example"
WELL_KNOWN = "/.well-known/agent.json"


class Domains(Server):
    """A place is a host and any path. One without a page gets a 404, once `released` is set."""

    def __init__(self, stack: ExitStack, directory: Path) -> None:
        self._ca_file = directory / "senders-ca.pem"
        super().__init__(stack, _certify(self._ca_file, directory / "senders.pem"))
        self.pages: dict[str, Reply] = {}
        self.released = Event()
        self.released.set()
        stack.callback(self.released.set)

    def settings(self, *, loopback: bool = True) -> str:
        """The table that sends every fetch here. With an address under `*`, DNS is never asked."""
        allowed = [f"https://*.{ZONE}", *(["127.0.0.1"] if loopback else [])]
        return (
            f"[manifests]\nfetch_from = {json.dumps(allowed)}\n"
            f"ca_file = {json.dumps(str(self._ca_file), ensure_ascii=False)}\n"
            f'resolve = {{ "*" = "{self.address}" }}\n'
        )

    def publish(self, place: str, manifest: Object) -> None:
        self.pages[place] = 200, manifest, {}

    def fetches(self, place: str) -> int:
        return sum(_place(request) == place for request in self.received)

    def answer(self, request: Request) -> Reply:
        self.received.append(request)
        if page := self.pages.get(_place(request)):
            return page
        self.released.wait(PATIENCE_SECONDS)
        return 404, {}, {}


def _place(request: Request) -> str:
    return f"{request.headers['Host']}{request.path}".removesuffix(WELL_KNOWN)


def _certify(ca_file: Path, server_file: Path) -> ssl.SSLContext:
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = x509.Name.from_rfc4514_string("CN=senders CA"), datetime.now(UTC)

    def issue(name: x509.Name, of: ec.EllipticCurvePrivateKey, use: x509.ExtensionType) -> bytes:
        period = now - timedelta(days=1), now + timedelta(days=1)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(issuer, name, of.public_key(), serial, *period)
        return builder.add_extension(use, False).sign(ca_key, SHA256()).public_bytes(Encoding.PEM)

    ca_file.write_bytes(issue(issuer, ca_key, x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.DNSName(f"*.{ZONE}")])
    server_file.write_bytes(
        issue(x509.Name.from_rfc4514_string("CN=senders"), key, names)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_file)
    return context
