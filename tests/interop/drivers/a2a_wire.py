"""A2A by hand, in each spelling that the official server accepts, and a proxy to send it to."""

import json
import re
import ssl
from contextlib import ExitStack, closing
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit
from uuid import uuid4

from drivers.a2a import Agent, every
from drivers.clients import Object
from drivers.process import PATIENCE_SECONDS
from gateway import Gateway, secret_file

HOOK, STRANGE_HOOK = "https://hooks.example/a2a", "https://elsewhere.example/a2a"
_PUSH = "/tasks/{task}/pushNotificationConfigs"
# Each operation's JSON-RPC methods in 1.0 and 0.3, and its REST form.
_OPERATIONS = {
    "send": ("SendMessage", "message/send", "POST /message:send"),
    "stream": ("SendStreamingMessage", "message/stream", "POST /message:stream"),
    "get": ("GetTask", "tasks/get", "GET /tasks/{task}"),
    "cancel": ("CancelTask", "tasks/cancel", "POST /tasks/{task}:cancel"),
    "subscribe": ("SubscribeToTask", "tasks/resubscribe", "GET /tasks/{task}:subscribe"),
    "list": ("ListTasks", "tasks/list", "GET /tasks"),
    "create_push": (
        "CreateTaskPushNotificationConfig",
        "tasks/pushNotificationConfig/set",
        f"POST {_PUSH}",
    ),
    "get_push": (
        "GetTaskPushNotificationConfig",
        "tasks/pushNotificationConfig/get",
        f"GET {_PUSH}/c",
    ),
    "list_push": (
        "ListTaskPushNotificationConfigs",
        "tasks/pushNotificationConfig/list",
        f"GET {_PUSH}",
    ),
    "delete_push": (
        "DeleteTaskPushNotificationConfig",
        "tasks/pushNotificationConfig/delete",
        f"DELETE {_PUSH}/c",
    ),
    "extended_card": (
        "GetExtendedAgentCard",
        "agent/getAuthenticatedExtendedCard",
        "GET /extendedAgentCard",
    ),
}


@dataclass(frozen=True)
class Spelling:
    version: str
    is_rest: bool
    is_snake: bool = False

    @staticmethod
    def of(request: Object) -> "Spelling":
        """That of a request which the agent has recorded, whatever the case of its names."""
        if request["target"].startswith("/rest/"):
            return Spelling("0.3" if request["target"].startswith("/rest/v1/") else "1.0", True)
        return Spelling("0.3" if "/" in json.loads(request["body"])["method"] else "1.0", False)

    @property
    def is_old(self) -> bool:
        return self.version == "0.3"

    def __str__(self) -> str:
        return f"{self.version}-{'rest' if self.is_rest else 'rpc'}{'-snake' * self.is_snake}"


SPELLINGS = [
    Spelling(version, is_rest, is_snake)
    for version in ("1.0", "0.3")
    for is_rest in (False, True)
    for is_snake in (False, True)
]


@dataclass(frozen=True)
class Answer:
    status: int
    text: str

    @property
    def messages(self) -> list[Any]:
        """The JSON body, or each event of a stream."""
        events = re.findall(r"^data:(.*)$", self.text, re.MULTILINE)
        return [json.loads(text) for text in events or [self.text or "{}"]]

    @property
    def result(self) -> list[Any]:
        assert self.status == 200, self.text
        assert not any(message.get("error") for message in self.messages), self.text
        return self.messages

    @property
    def refusal(self) -> Object:
        """The `reason` and the `metadata` of the proxy's google.rpc.ErrorInfo."""
        assert every("decision_id", self.messages), self.text
        (reason,), (metadata,) = every("reason", self.messages), every("metadata", self.messages)
        return {"reason": reason, **metadata}


@dataclass(frozen=True)
class Caller:
    gateway: Gateway
    token: str
    spelling: Spelling

    def send(
        self, part: str | Object, operation: str = "send", push: str = "", **members: object
    ) -> Answer:
        """A message with one text or data part. `members` are added to the message."""
        old, rest = self.spelling.is_old, self.spelling.is_rest
        kind = "text" if isinstance(part, str) else "data"
        written: Object = {kind: {"data": part} if old and rest and kind == "data" else part}
        message: Object = {"messageId": str(uuid4()), "role": "ROLE_USER", **members}
        if old and not rest:
            message |= {"kind": "message", "role": "user"}
            written["kind"] = kind
        message["content" if old and rest else "parts"] = [written]
        configuration: Object = {"blocking": True} if old else {}
        if push:
            in_old = "pushNotification" if rest else "pushNotificationConfig"
            configuration[in_old if old else "taskPushNotificationConfig"] = {"url": push}
        holder = "request" if old and rest and self.spelling.is_snake else "message"
        return self._request(operation, "", {holder: message, "configuration": configuration})

    def start(self, text: str, **members: object) -> tuple[str, str]:
        """The ids of a new task and of its context."""
        task = self.send(text, "send", "", **members).result
        return every("id", every("result", task) or task)[0], every("contextId", task)[0]

    def call(self, operation: str, task: str = "", url: str = HOOK, **params: object) -> Answer:
        """Any other operation. A push configuration's id is "c"."""
        old, rest = self.spelling.is_old, self.spelling.is_rest
        if operation == "create_push":
            config: Object = {"id": "c", "url": url}
            params = {"taskId": task} | ({"pushNotificationConfig": config} if old else config)
            if old and rest:
                named = {"name": f"tasks/{task}/pushNotificationConfigs/c"}
                held = named | {"pushNotificationConfig": config}
                params = {"parent": f"tasks/{task}", "configId": "c", "config": held}
        elif task and not rest:
            is_push = operation.endswith("_push")
            params["taskId" if is_push and not old else "id"] = task
            if is_push and operation != "list_push":
                params["pushNotificationConfigId" if old else "id"] = "c"
        return self._request(operation, task, params)

    def http(self, method: str, path: str, body: object = None) -> Answer:
        url = urlsplit(self.gateway.url)
        tls = ssl.create_default_context(cafile=self.gateway.ca_file)
        headers = {"Authorization": f"Bearer {self.token}"}
        headers |= {} if self.spelling.is_old else {"A2A-Version": self.spelling.version}
        headers |= {} if body is None else {"Content-Type": "application/json"}
        with closing(HTTPSConnection(url.netloc, timeout=PATIENCE_SECONDS, context=tls)) as link:
            sent = None if body is None else json.dumps(body)
            link.request(method, url.path + path, sent, headers)
            response = link.getresponse()
            return Answer(response.status, response.read().decode())

    def _request(self, operation: str, task: str, params: Object) -> Answer:
        new, old, rest = _OPERATIONS[operation]
        params = _in_snake_case(params) if self.spelling.is_snake else params
        if not self.spelling.is_rest:
            method = old if self.spelling.is_old else new
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            return self.http("POST", "/rpc", request)
        method, path = rest.format(task=task).split()
        if self.spelling.is_old:
            path = "/v1" + path.replace("extendedAgentCard", "card")
        if method == "POST":
            return self.http(method, f"/rest{path}", params)
        return self.http(method, f"/rest{path}?{urlencode(params)}".removesuffix("?"))


class Site:
    """An agent behind what `init` writes, with `HOOK` listed and a key for a second peer."""

    def __init__(
        self,
        stack: ExitStack,
        directory: Path,
        shared: Path,
        agent: Agent,
        *flags: str,
        protocol: str = "a2a",
    ) -> None:
        self.agent = agent
        token = ("--upstream-token-file", secret_file(directory / "agent.token", agent.token))
        self.gateway = Gateway(stack, directory, shared, protocol, agent.url, *token, *flags)
        file = self.gateway.home / "hornwork.toml"
        listed = file.read_text("utf-8").replace("callbacks = []", f'callbacks = ["{HOOK}"]')
        self.gateway.replace(file, listed)
        self.other_token = self.gateway.new_key("other")

    def owner(self, spelling: Spelling) -> Caller:
        return Caller(self.gateway, self.gateway.token, spelling)

    def other(self, spelling: Spelling) -> Caller:
        return Caller(self.gateway, self.other_token, spelling)


def _in_snake_case(value: Any) -> Any:
    """What a data part holds stays as it is."""
    if isinstance(value, list):
        return [_in_snake_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        re.sub("([A-Z])", r"_\1", name).lower(): held if name == "data" else _in_snake_case(held)
        for name, held in value.items()
    }
