"""Allows a request whose issuer has signed a ticket of the right kind for it."""

# Import at the top: the sandbox has no files, so a later import finds nothing.
from dataclasses import dataclass

from sdk.validator import Attestation, Host, Manifest, verify_object
from sdk.value import Value

MANIFEST = Manifest("__NAME__", "0.1.0", findings={"ticket": "text"})


@dataclass(frozen=True)
class Settings:
    prefix: str


def read_settings(settings: Value) -> Settings:
    return Settings(prefix=settings.only("prefix")["prefix"].text())


def validate(host: Host, settings: Settings, evidence: Value) -> Attestation:
    verify_object(host, evidence["issuer"].text(), evidence)
    ticket = evidence["ticket"].text()
    print(f"checking ticket {ticket}")
    is_good = evidence["policy_outcome"].text() == "allow" and ticket.startswith(settings.prefix)
    # The proxy holds these to the request and the clock, and accepts each nonce once.
    freshness = evidence["freshness"]
    challenge = freshness.members().get("challenge_ref")
    bindings = {name: value.text() for name, value in evidence["correlation"].members().items()}
    return Attestation(
        outcome="allow" if is_good else "deny",
        nonce=freshness["nonce"].text(),
        issued_at=freshness["issued_at"].time(),
        expires_at=freshness["expires_at"].time(),
        bindings=bindings | {"phase": evidence["phase"].text()},
        challenge=challenge.text() if challenge is not None else None,
        findings={"ticket": ticket},
    )
