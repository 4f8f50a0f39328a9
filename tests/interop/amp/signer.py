"""Messages (section 4.1), manifests (6) and signatures (8.2): Ed25519 over RFC 8785."""

import base64
import hashlib
import uuid
from datetime import UTC, datetime, timedelta

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from drivers.clients import Object

AGENT = "agent.example"
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_ED25519_MULTICODEC = b"\xed\x01"


class Key:
    def __init__(self, private: Ed25519PrivateKey | None = None) -> None:
        self._private = private or Ed25519PrivateKey.generate()
        public = self._private.public_key().public_bytes_raw()
        self.cert = {
            "type": "Ed25519",
            "public_key": _encode(public),
            "key_id": hashlib.sha256(public).hexdigest(),
        }
        self.did = did_of(self.cert)

    def sign(self, document: Object) -> Object:
        value = _encode(self._private.sign(_covered(document)))
        signature = {"alg": "Ed25519", "value": value, "key_id": self.cert["key_id"]}
        return document | {"signature": signature}

    def manifest(self, id: str, **members: object) -> Object:
        usual = {
            "amp": "1.0",
            "id": id,
            "name": "Tide tables",
            "capabilities": ["pr\u00e9vision des mar\u00e9es"],
            "protocol": "amp/1.0",
            "identity": {"certs": [self.cert]},
            "endpoints": {"message": "https://elsewhere.example/api/amp/message"},
        }
        return self.sign(usual | members)


def did_of(cert: Object) -> str:
    return "did:key:z" + _base58(_ED25519_MULTICODEC + _decode(cert["public_key"]))


def verify(document: Object, cert: Object) -> None:
    """Raises InvalidSignature unless the holder of `cert` signed it."""
    signature = document["signature"]
    assert (signature["alg"], signature["key_id"]) == ("Ed25519", cert["key_id"])
    key = Ed25519PublicKey.from_public_bytes(_decode(cert["public_key"]))
    key.verify(_decode(signature["value"]), _covered(document))


def message(
    sender: str, kind: str = "query", level: str = "read-only", **members: object
) -> Object:
    """A member that is given as None is left out."""
    usual = {
        "amp": "1.0",
        "id": str(uuid.uuid4()),
        "from": {"id": sender, "type": "agent"},
        "to": AGENT,
        "intent": "When is high tide at Saint-L\u00e9ger?",
        "type": kind,
        # RFC 8785 writes these numbers, and orders these names, differently from `json.dumps`.
        "context": {"\ufb33": 1e-7, "\U0001f30a": 2.0},
        "trust": {"level": level},
        "timestamp": timestamp(),
    }
    return {name: value for name, value in (usual | members).items() if value is not None}


def timestamp(seconds_from_now: float = 0) -> str:
    moment = datetime.now(UTC) + timedelta(seconds=seconds_from_now)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _covered(document: Object) -> bytes:
    return rfc8785.dumps({name: value for name, value in document.items() if name != "signature"})


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def _base58(data: bytes) -> str:
    """Only for data that does not begin with a zero."""
    number, digits = int.from_bytes(data), ""
    while number:
        number, digit = divmod(number, 58)
        digits = _BASE58[digit] + digits
    return digits
