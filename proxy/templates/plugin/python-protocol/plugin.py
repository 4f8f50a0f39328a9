"""A signed JSON webhook. The proxy checks the signature, the time and replays."""

# Import at the top: the sandbox has no files, so a later import finds nothing.
from dataclasses import dataclass

from sdk.protocol import Envelope, Manifest, Plan
from sdk.value import Value

SCHEMA = """namespace Hook {
    action deliver appliesTo { principal: Peer, resource: Agent, context: { event: String } };
}"""
DELIVER = "Hook::deliver"

MANIFEST = Manifest(
    name="__NAME__",
    version="0.1.0",
    schema=SCHEMA,
    envelope=Envelope(tag="signature", key_id="key_id", timestamp="sent_at", agent="agent"),
    state_changing=[DELIVER],
    refusal_code="invalid_event",
)


@dataclass(frozen=True)
class Settings:
    events: list[str]


def read_settings(settings: Value) -> Settings:
    return Settings(events=[event.text() for event in settings.only("events")["events"].items()])


def describe(settings: Settings, method: str, target: str, body: Value) -> Plan | None:
    """Says what a message is, or `None` if it is not of this protocol."""
    if method != "POST" or target:
        return None
    # This refuses `Event` beside `event`, which the agent might read in its place.
    event = body["event"].text()
    if event not in settings.events:
        raise body["event"].mistake("not a known event")
    return Plan(
        DELIVER,
        facts={"event": event},
        replay_id=body["id"].text(),
        notes={"event": event},
        notification=True,
    )
