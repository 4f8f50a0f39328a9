"""Evidence issuers: the real CCS verifier, and signers for the proxy's own claims."""

import asyncio
import base64
import hashlib
import json
import secrets
from pathlib import Path
from typing import Literal

import rfc8785
from ccs_verifier import Command, RCERule, Rule, RuleResult, Verdict, VerifierServer
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from samp import pdu
from samp.pdu import Object

Scheme = Literal["ed25519-jcs", "EdDSA", "ES256", "RS256"]
SCHEMES: list[Scheme] = ["ed25519-jcs", "EdDSA", "ES256", "RS256"]


def wrap(evidence_format: str, evidence: object) -> Object:
    """The wrapper of section 8.2.5. It always claims a verified allow, which nobody signed."""
    return {
        "evidence_format": evidence_format,
        "evidence": evidence,
        "policy_outcome": "allow",
        "processing_status": "verified",
    }


def action_digest(agent_id: str, kind: str, payload: Object) -> str:
    action: Object = {"agent_id": agent_id, "type": kind, "payload": payload}
    return hashlib.sha256(rfc8785.dumps(action)).hexdigest()


def freshness() -> Object:
    return {
        "issued_at": pdu.timestamp(-1),
        "expires_at": pdu.timestamp(120),
        "nonce": secrets.token_hex(16),
    }


class Signer:
    """Signs claims with a new key. Two signers of one scheme claim the same name."""

    def __init__(self, scheme: Scheme) -> None:
        self.name = f"verifier-{scheme.lower()}"
        self._scheme = scheme
        self._format = "ed25519-jcs" if scheme == "ed25519-jcs" else "jws"
        self._key: ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
        if scheme == "ES256":
            self._key = ec.generate_private_key(ec.SECP256R1())
        elif scheme == "RS256":
            self._key = rsa.generate_private_key(65537, 2048)
        else:
            self._key = ed25519.Ed25519PrivateKey.generate()

    def settings(self, directory: Path) -> str:
        """The table that makes the proxy trust this key, which may be put in `directory`."""
        table = f'[issuers.{self.name}]\nvalidator = "{self._format}"\n'
        public = self._key.public_key()
        if self._scheme == "ed25519-jcs":
            raw = public.public_bytes(Encoding.Raw, PublicFormat.Raw)
            return table + f'public_key = "{base64.b64encode(raw).decode()}"\n'
        file = directory / f"{self.name}.pem"
        file.write_bytes(public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
        return table + f"public_key_file = {json.dumps(str(file), ensure_ascii=False)}\n"

    def issue(self, claims: Object) -> Object:
        claims = {"issuer": self.name, **claims}
        if self._scheme == "ed25519-jcs":
            return wrap(self._format, claims | {"signature": self._sign(rfc8785.dumps(claims))})
        covered = ".".join(_base64url(pdu.encode(part)) for part in ({"alg": self._scheme}, claims))
        return wrap(self._format, f"{covered}.{self._sign(covered.encode())}")

    def _sign(self, message: bytes) -> str:
        if isinstance(self._key, ec.EllipticCurvePrivateKey):
            # JWS wants the two integers side by side, not DER.
            r, s = decode_dss_signature(self._key.sign(message, ec.ECDSA(SHA256())))
            return _base64url(r.to_bytes(32) + s.to_bytes(32))
        if isinstance(self._key, rsa.RSAPrivateKey):
            return _base64url(self._key.sign(message, padding.PKCS1v15(), SHA256()))
        return _base64url(self._key.sign(message))


class Ccs:
    """The ccs-verifier package with a new key and its default issuer name."""

    def __init__(self) -> None:
        self._key = ed25519.Ed25519PrivateKey.generate()

    def settings(self) -> str:
        return (
            '[issuers.receipts]\nvalidator = "ccs"\nid = "ccs-verifier"\n'
            f'public_key = "{self._key.public_key().public_bytes_raw().hex()}"\n'
        )

    def issue(
        self, *, agent_id: str, tool: str, params: Object, trace_id: str, deny: bool = False
    ) -> Object:
        # The package's `Verifier` looks for a server's socket. An unstarted server opens none.
        rule: Rule = _DenyAll() if deny else RCERule()
        verifier = VerifierServer([rule], l1_signing_key=self._key.private_bytes_raw())
        result = asyncio.run(verifier.verify(Command(agent_id, tool, params, trace_id=trace_id)))
        # The receipt is attached to the result without being one of its declared fields.
        return wrap("ccs", vars(result)["l1_receipt"])


class _DenyAll:
    name = "deny_all"

    def evaluate(self, command: Command) -> RuleResult:
        return RuleResult(self.name, Verdict.DENY, f"{command.tool} is not allowed")


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
