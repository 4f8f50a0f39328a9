"""The part of wit/plugin.wit that a signed webhook needs. component.py fills in the rest."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Envelope:
    """Names of the top-level members with which the proxy authenticates a message."""

    tag: str
    key_id: str
    timestamp: str
    agent: str


@dataclass(frozen=True)
class Manifest:
    name: str
    version: str
    schema: str
    envelope: Envelope
    state_changing: list[str]
    # The code under which a `Mistake` in a message is refused and recorded.
    refusal_code: str


@dataclass(frozen=True)
class Plan:
    """Asks policy whether the caller may do `action`, with `facts` as its context."""

    action: str
    facts: dict[str, bool | int | str | list[str]]
    replay_id: str
    # Written to the audit record as they are, so never text that the sender chose.
    notes: dict[str, str] = field(default_factory=dict)
    # The agent's status is the whole answer.
    notification: bool = False
