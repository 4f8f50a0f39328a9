"""The envelope (section 8.1) and its authentication tag (section 9.4)."""

import hmac
import json
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

import rfc8785

Object = dict[str, Any]
Encoder = Callable[[Object], bytes]

VERSION = "0.1"
MAX_SKEW = timedelta(seconds=300)

_TEXT_FIELDS = ("version", "type", "direction", "agent_id", "timestamp", "request_id")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class SampError(Exception):
    """A failure with its code from section 8.4."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.detail = detail


def timestamp(offset_seconds: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=offset_seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def envelope(
    kind: str, direction: str, agent_id: str, payload: Object, request_id: str | None = None
) -> Object:
    return {
        "version": VERSION,
        "type": kind,
        "direction": direction,
        "agent_id": agent_id,
        "timestamp": timestamp(),
        "request_id": request_id or str(uuid.uuid4()),
        "payload": payload,
    }


def tag(pdu: Object, secret: bytes) -> str:
    covered = {name: value for name, value in pdu.items() if name != "auth_tag"}
    return hmac.digest(secret, rfc8785.dumps(covered), "sha256").hex()


def sign(pdu: Object, secret: bytes) -> Object:
    return {**pdu, "auth_tag": tag(pdu, secret)}


def verify(pdu: Object, secret: bytes) -> bool:
    given = pdu.get("auth_tag")
    if not isinstance(given, str) or not given.isascii():
        return False
    return hmac.compare_digest(given, tag(pdu, secret))


def is_fresh(pdu: Object) -> bool:
    return abs(datetime.now(UTC) - datetime.fromisoformat(pdu["timestamp"])) <= MAX_SKEW


def encode(pdu: Object) -> bytes:
    """Not canonical on purpose: the receiver must not rely on the bytes as sent."""
    return json.dumps(pdu, ensure_ascii=False, allow_nan=False).encode()


def decode(body: bytes) -> Object:
    """Parse a PDU and check the form of its envelope."""
    try:
        pdu = json.loads(
            body.decode(), parse_int=_integer, parse_constant=_constant, object_pairs_hook=_object
        )
        if not isinstance(pdu, dict) or not isinstance(pdu.get("payload"), dict):
            raise ValueError("a PDU and its payload are objects")
        for name in _TEXT_FIELDS:
            if not isinstance(pdu.get(name), str) or not pdu[name]:
                raise ValueError(f"{name} must be a non-empty string")
        if not _UUID.fullmatch(pdu["request_id"]):
            raise ValueError("request_id is not a UUID")
        if not _TIMESTAMP.fullmatch(pdu["timestamp"]):
            raise ValueError("timestamp is not RFC 3339 with a Z")
        # These raise for an impossible date and for JSON with no canonical form.
        datetime.fromisoformat(pdu["timestamp"])
        rfc8785.dumps(pdu)
    except ValueError as error:
        raise SampError("malformed_pdu", str(error)) from error
    return pdu


def _integer(text: str) -> int | float:
    # JCS writes 1e20 as plain digits, and rfc8785 refuses an int that large.
    value = int(text)
    return value if abs(value) < 2**53 else float(text)


def _constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not JSON")


def _object(members: list[tuple[str, Any]]) -> Object:
    value = dict(members)
    if len(value) != len(members):
        raise ValueError("a member name is repeated")
    return value
