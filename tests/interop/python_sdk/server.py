"""A server on `mcp` 2.x, for 2026-07-28 and the session revisions. See drivers/servers.py."""

import argparse
import asyncio
import json
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context
from mcp.server.streamable_http import EventCallback, EventMessage, EventStore
from mcp_types import InputRequiredResult, JSONRPCMessage
from pydantic import Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from conformance_fixtures import ask, server, text_form
from reviewer import reviewer


@server.tool()
def echo(message: str) -> str:
    """Returns the message."""
    return message


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Returns the region, which must also arrive in the header Mcp-Param-Region."""
    return region


@server.tool()
def ask_name(ctx: Context) -> str | InputRequiredResult:
    """Asks for a name with input_required (2026-07-28 only), and returns the answer."""
    return ask(ctx, {"who": text_form("name")}, state="asked")


@server.tool()
async def count(ctx: Context, to: int = 3, pause: float = 0.05) -> int:
    """Reports progress from 1 to `to`, pausing after each for `pause` seconds."""
    for done in range(1, to + 1):
        await ctx.report_progress(done, to)
        await asyncio.sleep(pause)
    return to


@server.prompt()
def review(code: str) -> str:
    """Asks for a review of the code."""
    return f"Review this: {code}"


@server.resource("note://welcome", mime_type="text/plain")
def welcome() -> str:
    """A fixed note."""
    return "Welcome."


class Events(EventStore):
    """Keeps every event, so that streams can be resumed. An event's id is its index."""

    def __init__(self) -> None:
        self._events: list[tuple[str, JSONRPCMessage | None]] = []

    async def store_event(self, stream_id: str, message: JSONRPCMessage | None) -> str:
        self._events.append((stream_id, message))
        return str(len(self._events) - 1)

    async def replay_events_after(self, last_event_id: str, send_callback: EventCallback) -> str:
        last = int(last_event_id)
        resumed, _ = self._events[last]
        for index, (stream, message) in enumerate(self._events):
            if index > last and stream == resumed and message is not None:
                await send_callback(EventMessage(message, str(index)))
        return resumed


def recording(app: ASGIApp, record: Path) -> ASGIApp:
    """Appends each request to `record` as a line of JSON, before the server sees it."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())
        request = {
            "method": scope["method"],
            "headers": {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]},
            "body": b"".join(part.get("body", b"") for part in parts).decode(errors="replace"),
        }
        with record.open("a", encoding="utf-8") as file:
            print(json.dumps(request), file=file)

        async def replay() -> Message:
            return parts.pop(0) if parts else await receive()

        await app(scope, replay, send)

    return handle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("record", type=Path)
    parser.add_argument("--reviewer", action="store_true", help="serve reviewer.py instead")
    options = parser.parse_args()
    chosen = reviewer if options.reviewer else server
    mcp = chosen.streamable_http_app(event_store=Events(), retry_interval=100)
    app = recording(mcp, options.record)
    uvicorn.run(app, host="127.0.0.1", port=options.port, timeout_graceful_shutdown=1)


if __name__ == "__main__":
    main()
