import unittest

from plugin import Settings, read_settings, validate
from sdk.validator import FakeHost
from sdk.value import Mistake, Value

SETTINGS = Settings(prefix="CHG-")
EVIDENCE = {
    "issuer": "change-board",
    "phase": "pre_admission",
    "policy_outcome": "allow",
    "ticket": "CHG-1",
    "correlation": {"request_id": "r1"},
    "freshness": {
        "issued_at": "2030-01-01T00:00:00Z",
        "expires_at": "2030-01-01T00:05:00Z",
        "nonce": "n1",
    },
    "signature": "A" * 86,
}


class TicketTest(unittest.TestCase):
    def test_only_a_ticket_with_the_prefix_is_allowed(self) -> None:
        for ticket, outcome in [("CHG-1", "allow"), ("BUG-1", "deny")]:
            evidence = Value(EVIDENCE | {"ticket": ticket})
            self.assertEqual(validate(FakeHost(), SETTINGS, evidence).outcome, outcome)

    def test_evidence_that_no_issuer_signed_is_an_error(self) -> None:
        with self.assertRaisesRegex(Mistake, "no trusted issuer"):
            validate(FakeHost(accepts=False), SETTINGS, Value(EVIDENCE))

    def test_a_mistake_in_the_settings_is_named_by_its_pointer(self) -> None:
        with self.assertRaisesRegex(Mistake, "^/prefix: "):
            read_settings(Value({"prefix": 1}))
