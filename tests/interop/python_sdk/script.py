"""What the two Python SDK clients share. drivers/clients.py describes the input and output."""

import asyncio
import json
import ssl
import sys
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

from pydantic import BaseModel

Object = dict[str, Any]
Actions = Mapping[str, Callable[[Object], Awaitable[BaseModel]]]


class Script:
    def __init__(self) -> None:
        script = json.load(sys.stdin)
        self.url: str = script["url"]
        self.timeout: float = script["timeout"]
        self.headers = {"Authorization": f"Bearer {script['token']}"} if script["token"] else {}
        self.tls = ssl.create_default_context(cafile=script["ca_file"])
        self._answers: dict[str, Object] = script["answers"]
        self._steps: list[Object] = script["steps"]
        self._notified: set[str] = set()

    def answer(self, method: str, params: BaseModel | None = None) -> Object:
        _emit(request={"method": method, "params": _wire(params) if params else {}})
        return self._answers[method]

    async def on_message(self, message: object) -> None:
        # The SDKs also pass exceptions here, and 1.x passes requests.
        if isinstance(message, BaseModel):
            notification = _wire(message)
            self._notified.add(notification["method"])
            _emit(notification={"params": {}, **notification})

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        """Makes the SDK ask for progress, which `on_message` then reports."""

    async def run(self, revision: str, actions: Actions) -> None:
        _emit(revision=revision)
        for step in self._steps:
            try:
                async with asyncio.timeout(self.timeout):
                    result = await self._perform(actions, step["method"], step["params"])
                _emit(outcome={"result": result})
            except Exception as failure:
                _emit(outcome={"error": _describe(failure)})

    async def _perform(self, actions: Actions, method: str, params: Object) -> Object:
        if method != "wait":
            return _wire(await actions[method](params))
        while params["method"] not in self._notified:
            await asyncio.sleep(0.02)
        return {}


def main(session: Callable[[Script], Coroutine[None, None, None]]) -> None:
    try:
        asyncio.run(session(Script()))
    except Exception as failure:
        _emit(fatal=repr(failure))


def _describe(failure: Exception) -> Object:
    # Both SDKs keep a JSON-RPC error in `error`.
    error = getattr(failure, "error", None)
    if isinstance(error, BaseModel):
        return {"data": None, **_wire(error)}
    return {"code": None, "message": repr(failure), "data": None}


def _wire(model: BaseModel) -> Object:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _emit(**event: object) -> None:
    print(json.dumps(event))
