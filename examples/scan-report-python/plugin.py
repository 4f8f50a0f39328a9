"""Allows a request for which a scanner has signed a recent report with nothing too severe."""

from dataclasses import dataclass

from sdk.validator import Attestation, Host, Manifest, verify_object
from sdk.value import Value

MANIFEST = Manifest("scan-report", "0.1.0", findings={"worst_severity": "text", "waived": "texts"})
SEVERITIES = ["none", "low", "medium", "high", "critical"]
HOUR = 3_600_000
# How far the scanner's clock may be ahead of the proxy's.
SKEW = 60_000


@dataclass(frozen=True)
class Settings:
    deny_from: int
    max_age: int
    # When the waiver for each vulnerability ends.
    waivers: dict[str, int]


def read_settings(settings: Value) -> Settings:
    settings.only("deny_from", "max_age_hours", "waivers")
    hours = settings["max_age_hours"]
    if hours.integer() < 1:
        raise hours.mistake("expected at least 1")
    if rank(settings["deny_from"]) == 0:
        raise settings["deny_from"].mistake("that would deny every report")
    return Settings(
        deny_from=rank(settings["deny_from"]),
        max_age=hours.integer() * HOUR,
        waivers={name: end.time() for name, end in settings["waivers"].members().items()},
    )


def rank(severity: Value) -> int:
    """An unknown severity is a mistake, since it might be worse than any known one."""
    if severity.text() not in SEVERITIES:
        raise severity.mistake(f"expected one of {', '.join(SEVERITIES)}")
    return SEVERITIES.index(severity.text())


def validate(host: Host, settings: Settings, evidence: Value) -> Attestation:
    verify_object(host, evidence["issuer"].text(), evidence)
    report = evidence["report"]
    found = [(it["id"].text(), rank(it["severity"])) for it in report["vulnerabilities"].items()]
    waived = {name for name, _ in found if host.now < settings.waivers.get(name, host.now)}
    worst = max((severity for name, severity in found if name not in waived), default=0)
    is_recent = -SKEW <= host.now - report["scanned_at"].time() <= settings.max_age
    is_denied = evidence["policy_outcome"].text() != "allow" or worst >= settings.deny_from
    print(f"worst severity: {SEVERITIES[worst]}; recent: {is_recent}")
    freshness = evidence["freshness"]
    bindings = {name: value.text() for name, value in evidence["correlation"].members().items()}
    return Attestation(
        # An old report that found nothing says nothing about today.
        outcome="deny" if is_denied else "allow" if is_recent else "indeterminate",
        nonce=freshness["nonce"].text(),
        issued_at=freshness["issued_at"].time(),
        expires_at=freshness["expires_at"].time(),
        bindings=bindings | {"phase": evidence["phase"].text()},
        findings={"worst_severity": SEVERITIES[worst], "waived": sorted(waived)},
    )
