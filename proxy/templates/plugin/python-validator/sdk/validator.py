"""A validator's side of wit/plugin.wit."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Literal, Protocol

from sdk.value import Mistake, Value

Algorithm = Literal["ed25519", "es256", "rs256"]
Kind = Literal["boolean", "integer", "text", "texts"]
Finding = bool | int | str | list[str]

_SIGNATURE = re.compile(r"[A-Za-z0-9_-]{86}")


@dataclass(frozen=True)
class Manifest:
    """A validator of the format that has its name."""

    name: str
    version: str
    findings: dict[str, Kind]


@dataclass(frozen=True)
class Attestation:
    """What the issuer signed. Times are milliseconds since the Unix epoch."""

    outcome: Literal["allow", "deny", "indeterminate"]
    nonce: str
    issued_at: int
    expires_at: int
    bindings: dict[str, str]
    findings: dict[str, Finding] = field(default_factory=dict)
    challenge: str | None = None
    recommendation: Literal["quarantine", "revoke"] | None = None


class Host(Protocol):
    """What the proxy does for a validator."""

    now: int

    def digest(self, data: bytes) -> bytes:
        """SHA-256."""

    def canonicalize(self, value: Value, without: str | None = None) -> str:
        """The RFC 8785 form, without the named top-level member."""

    def verify(
        self, issuer: str | None, algorithm: Algorithm, message: bytes, signature: bytes
    ) -> bool:
        """Checks a signature against the operator's keys for this issuer, or for any."""


def verify_object(host: Host, issuer: str, value: Value) -> None:
    """Checks `signature`: Ed25519 over the RFC 8785 form of the other members."""
    signature = value["signature"]
    if not _SIGNATURE.fullmatch(signature.text()):
        raise signature.mistake("expected 64 bytes in unpadded base64url")
    signed = host.canonicalize(value, "signature").encode()
    if not host.verify(issuer, "ed25519", signed, base64.urlsafe_b64decode(f"{signature.data}==")):
        raise Mistake("no trusted issuer signed this")


@dataclass
class FakeHost:
    """Stands in for the proxy in tests. It accepts every signature, or none."""

    accepts: bool = True
    now: int = 0

    def digest(self, data: bytes) -> bytes:
        return hashlib.sha256(data).digest()

    def canonicalize(self, value: Value, without: str | None = None) -> str:
        """Differs from RFC 8785 for some floats, and for names beyond U+FFFF."""
        data = value.data
        if isinstance(data, dict):
            data = {name: member for name, member in data.items() if name != without}
        return json.dumps(data, ensure_ascii=False, separators=(",", ":"), sort_keys=True)

    def verify(
        self, issuer: str | None, algorithm: Algorithm, message: bytes, signature: bytes
    ) -> bool:
        return self.accepts
