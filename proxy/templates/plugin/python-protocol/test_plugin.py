import unittest

from plugin import DELIVER, Settings, describe, read_settings
from sdk.value import Mistake, Value

SETTINGS = Settings(events=["deployed"])


class HookTest(unittest.TestCase):
    def test_policy_is_told_the_event(self) -> None:
        plan = describe(SETTINGS, "POST", "", Value({"id": "evt-1", "event": "deployed"}))
        assert plan is not None
        self.assertEqual((plan.action, plan.facts), (DELIVER, {"event": "deployed"}))
        self.assertEqual(plan.replay_id, "evt-1")

    def test_a_doubtful_message_is_refused(self) -> None:
        for body in [
            {"event": "deployed"},
            {"id": "evt-1", "event": "wiped"},
            {"id": "evt-1", "event": "deployed", "Event": "wiped"},
        ]:
            with self.subTest(body), self.assertRaises(Mistake):
                describe(SETTINGS, "POST", "", Value(body))

    def test_a_mistake_in_the_settings_is_named_by_its_pointer(self) -> None:
        with self.assertRaisesRegex(Mistake, "^/events/1: "):
            read_settings(Value({"events": ["deployed", 2]}))
