"""What the two Python A2A clients share. drivers/a2a.py describes the input and output."""

import asyncio
import json
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx
from jwt import PyJWK, PyJWKSet

Object = dict[str, Any]

PATIENCE_SECONDS = 30
TLS = ssl.create_default_context(cafile=sys.argv[1])


def http_client(step: Object) -> httpx.AsyncClient:
    async def tamper(response: httpx.Response) -> None:
        old, new = step["tamper"]
        response._content = (await response.aread()).replace(old.encode(), new.encode())

    return httpx.AsyncClient(
        headers={"Authorization": f"Bearer {step['token']}"},
        verify=TLS,
        timeout=PATIENCE_SECONDS,
        event_hooks={"response": [tamper] if step["tamper"] else []},
    )


def published_key(kid: str | None, jku: str | None) -> PyJWK:
    return PyJWKSet.from_dict(httpx.get(jku or "", verify=TLS).json())[kid or ""]


def main(perform: Callable[[str, Object], AsyncIterator[object]]) -> None:
    async def run() -> None:
        while line := await asyncio.to_thread(sys.stdin.readline):
            step = json.loads(line)
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    async for event in perform(step["do"], step):
                        print(json.dumps({"event": event}))
                print("{}")
            except Exception as failure:
                print(json.dumps({"error": f"{type(failure).__name__}: {failure}"}))

    asyncio.run(run())
