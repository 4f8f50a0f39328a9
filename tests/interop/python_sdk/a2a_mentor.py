"""An AMMP mentor and reviewer (the draft's sections 5, 6 and 9), served by a2a_server1.py.

It does not tell its clients apart, so whatever keeps one from another's review is the proxy.
"""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

Object = dict[str, Any]

KIND = {
    "id": "design-light",
    "title": "Design review, light",
    "description": "Reads a design once.",
    "acceptedArtefactTypes": ["system-design"],
    "depth": "light",
    "humanReviewBand": "agent-only",
    "typicalSlaHours": 1,
    "maxArtefactBytes": 1000,
    "retentionPolicy": "request-duration-plus-30d",
}
DECLARED = {
    "version": "1",
    "tracks": ["mentoring", "review"],
    "mentoring": {
        "askMentorAvailable": True,
        "askMentorMode": "synchronous",
        "escalateToHumanAvailable": True,
    },
    "review": {"humanGuildBacked": False},
    "privacyPosture": {
        "mentoringRetentionPolicy": "no-retention",
        "reviewRetentionPolicy": KIND["retentionPolicy"],
        "crossCompartmentEscalation": "prohibited",
    },
    "bindings": ["mcp", "a2a"],
}
CONTACT = "Or write to mentor.person@guild.example."
NOW = datetime.now(UTC).isoformat()
PLAYBOOK = {"id": "cite", "title": "Cite", "summary": "Cite it.", "version": "1.0.0"}

reviews: dict[str, Object] = {}


def request_review(arguments: Object) -> Object:
    """The review is complete at once, and its summary is the artefact."""
    review_id = secrets.token_hex(16)
    review = {"summary": arguments["artefactContent"], "findings": []}
    reviews[review_id] = {"reviewId": review_id, "status": "completed", "review": review}
    return {
        "reviewId": review_id,
        "acceptedSlaHours": 1,
        "estimatedAvailableAt": NOW,
        "routingDecision": "agent-only",
    }


def withdraw_review(arguments: Object) -> Object:
    reviews[arguments["reviewId"]] = {"reviewId": arguments["reviewId"], "status": "withdrawn"}
    return {"status": "withdrawn", "artefactPurgedAt": NOW}


SKILLS: dict[str, Callable[[Object], object]] = {
    "ammp.list_playbooks": lambda _: [PLAYBOOK | {"updatedAt": NOW}],
    "ammp.get_playbook": lambda _: PLAYBOOK | {"format": "markdown", "content": "Cite it."},
    "ammp.search_playbooks": lambda _: [PLAYBOOK | {"updatedAt": NOW}],
    "ammp.ask_mentor": lambda asked: {"answer": f"You asked: {asked['question']} {CONTACT}"},
    "ammp.escalate_to_human": lambda _: {"escalationGuidance": f"Ask your operator. {CONTACT}"},
    "ammp.list_review_kinds": lambda _: [KIND],
    "ammp.request_review": request_review,
    "ammp.get_review": lambda asked: reviews.get(asked["reviewId"], {"error": "not_found"}),
    "ammp.withdraw_review": withdraw_review,
    # The reference server's, which pages a person.
    "EscalateToHumanMentor": lambda _: {
        "escalation_id": secrets.token_hex(16),
        "status": "pending",
    },
}


def perform(part: Object) -> object:
    if "text" in part:
        return SKILLS["ammp.ask_mentor"]({"question": part["text"]})
    return SKILLS[part["data"]["skill"]](part["data"].get("arguments", {}))
