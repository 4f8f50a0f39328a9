import unittest

from plugin import HOUR, read_settings, validate
from sdk.validator import Attestation, FakeHost
from sdk.value import Mistake, Value

SCANNED_AT = "2030-01-01T00:00:00Z"
SETTINGS = {"deny_from": "high", "max_age_hours": 24, "waivers": {"V-9": "2030-01-01T02:00:00Z"}}


def judge(found: dict[str, str], hours_later: int = 1, is_signed: bool = True) -> Attestation:
    evidence = {
        "issuer": "scanner",
        "phase": "pre_admission",
        "policy_outcome": "allow",
        "report": {
            "scanned_at": SCANNED_AT,
            "vulnerabilities": [{"id": name, "severity": it} for name, it in found.items()],
        },
        "correlation": {"request_id": "r1"},
        "freshness": {"issued_at": SCANNED_AT, "expires_at": "2030-01-03T00:00:00Z", "nonce": "n1"},
        "signature": "A" * 86,
    }
    host = FakeHost(accepts=is_signed, now=Value(SCANNED_AT).time() + hours_later * HOUR)
    return validate(host, read_settings(Value(SETTINGS)), Value(evidence))


class ScanReportTest(unittest.TestCase):
    def test_the_worst_severity_decides(self) -> None:
        self.assertEqual(judge({}).outcome, "allow")
        self.assertEqual(judge({"V-1": "low", "V-2": "medium"}).outcome, "allow")
        self.assertEqual(judge({"V-1": "high", "V-2": "low"}).outcome, "deny")

    def test_a_waiver_holds_until_it_ends(self) -> None:
        waived = judge({"V-9": "critical", "V-1": "low"})
        self.assertEqual(waived.outcome, "allow")
        self.assertEqual(waived.findings, {"worst_severity": "low", "waived": ["V-9"]})
        self.assertEqual(judge({"V-9": "critical"}, hours_later=2).outcome, "deny")

    def test_a_report_from_another_time_allows_nothing(self) -> None:
        self.assertEqual(judge({}, hours_later=25).outcome, "indeterminate")
        self.assertEqual(judge({}, hours_later=-1).outcome, "indeterminate")

    def test_a_doubtful_report_is_an_error(self) -> None:
        with self.assertRaisesRegex(Mistake, "^/report/vulnerabilities/0/severity: "):
            judge({"V-1": "severe"})
        with self.assertRaisesRegex(Mistake, "no trusted issuer"):
            judge({}, is_signed=False)

    def test_a_mistake_in_the_settings_is_named_by_its_pointer(self) -> None:
        with self.assertRaisesRegex(Mistake, "^/waivers/V-1: "):
            read_settings(Value(SETTINGS | {"waivers": {"V-1": "soon"}}))
