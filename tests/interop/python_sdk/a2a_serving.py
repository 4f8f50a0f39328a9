"""What the two A2A agents share. Their arguments are a port, a record file and a bearer token."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PORT, RECORD, TOKEN = int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
ORIGIN = f"http://127.0.0.1:{PORT}"
PLACES = {"JSONRPC": f"{ORIGIN}/rpc", "HTTP+JSON": f"{ORIGIN}/rest", "GRPC": f"127.0.0.1:{PORT}"}

_waiting: set[object] = set()


async def work_until_released(report: Callable[[], Awaitable[None]]) -> None:
    _waiting.add(ticket := object())
    while ticket in _waiting:
        await report()
        await asyncio.sleep(0.1)


def release(text: str) -> None:
    if text == "release":
        _waiting.clear()


def card(*skills: str) -> dict[str, Any]:
    """The members that both versions have, with much that a signature could trip over."""
    extension = {
        "uri": "urn:interop:extension",
        "required": False,
        "params": {"limit": 3, "ratio": 0.5, "off": False, "none": [], "help": f"{ORIGIN}/help"},
    }
    return {
        "name": "Echo",
        "description": 'Grüße, 世界 🦀 "quoted"\n',
        "version": "1",
        "provider": {"organization": "Interop", "url": f"{ORIGIN}/about"},
        "documentationUrl": f"{ORIGIN}/docs",
        "iconUrl": "https://icons.example/echo.png",
        "capabilities": {"streaming": True, "pushNotifications": True, "extensions": [extension]},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [
            {"id": skill, "name": skill, "description": skill, "tags": ["test"], "examples": []}
            for skill in skills
        ],
        "signatures": [{"protected": "e30", "signature": "the-agents-own"}],
    }


def serve(app: ASGIApp) -> None:
    """Records each request, and then demands the token."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        chunks = [await receive()]
        while chunks[-1].get("more_body"):
            chunks.append(await receive())
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        request = {
            "target": f"{scope['path']}?{scope['query_string'].decode()}".removesuffix("?"),
            "headers": headers,
            "body": b"".join(chunk.get("body", b"") for chunk in chunks).decode(),
        }
        with RECORD.open("a", encoding="utf-8") as record:
            print(json.dumps(request), file=record)

        async def again() -> Message:
            return chunks.pop(0) if chunks else await receive()

        is_let_in = headers.get("authorization") == f"Bearer {TOKEN}"
        await (app if is_let_in else Response(status_code=401))(scope, again, send)

    uvicorn.run(guarded, host="127.0.0.1", port=PORT, lifespan="off", interface="asgi3")
