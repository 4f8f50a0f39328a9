"""An AMMP reviewer (the draft's sections 6 and 8), served by server.py.

It does not tell its clients apart, so whatever keeps one from another's review is the proxy.
"""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

from mcp.server.mcpserver import MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse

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

reviewer = MCPServer("reviewer", version="1")
reviews: dict[str, Object] = {}


def now() -> str:
    return datetime.now(UTC).isoformat()


async def card(request: Request) -> JSONResponse:
    declared = {
        "tracks": ["review"],
        "bindings": ["mcp"],
        "privacyPosture": {
            "reviewRetentionPolicy": KIND["retentionPolicy"],
            "crossCompartmentEscalation": "prohibited",
        },
    }
    return JSONResponse({"name": "reviewer", "url": f"{request.base_url}mcp", "ammp": declared})


reviewer.custom_route("/.well-known/agent.json", ["GET"])(card)


@reviewer.tool()
def ammp_list_review_kinds() -> Object:
    return {"kinds": [KIND]}


@reviewer.tool()
def ammp_request_review(
    reviewKindId: str,
    artefactType: str,
    artefactTitle: str,
    artefactSummary: str,
    artefactContent: str,
) -> Object:
    """The review is complete at once, and its summary is the artefact."""
    review_id = secrets.token_hex(16)
    review = {"summary": artefactContent, "findings": []}
    reviews[review_id] = {"reviewId": review_id, "status": "completed", "review": review}
    return {
        "reviewId": review_id,
        "acceptedSlaHours": 1,
        "estimatedAvailableAt": now(),
        "routingDecision": "agent-only",
    }


@reviewer.tool()
def ammp_get_review(reviewId: str) -> Object:
    return reviews.get(reviewId, {"error": "not_found"})


@reviewer.tool()
def ammp_withdraw_review(reviewId: str) -> Object:
    if reviewId not in reviews:
        return {"error": "not_found"}
    reviews[reviewId] = {"reviewId": reviewId, "status": "withdrawn"}
    return {"status": "withdrawn", "artefactPurgedAt": now()}


@reviewer.resource("ammp://reviews/{id}", mime_type="application/json")
def review_resource(id: str) -> str:
    return json.dumps(ammp_get_review(id))
