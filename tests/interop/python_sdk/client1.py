"""A scripted client on `mcp` 1.x."""

import httpx
from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client

from script import Actions, Script, main


async def session(script: Script) -> None:
    async def sample(context: object, params: types.RequestParams) -> types.CreateMessageResult:
        return types.CreateMessageResult(**script.answer("sampling/createMessage", params))

    async def elicit(context: object, params: types.RequestParams) -> types.ElicitResult:
        return types.ElicitResult(**script.answer("elicitation/create", params))

    async def list_roots(context: object) -> types.ListRootsResult:
        return types.ListRootsResult(**script.answer("roots/list"))

    timeout = httpx.Timeout(script.timeout, read=None)
    async with (
        httpx.AsyncClient(headers=script.headers, verify=script.tls, timeout=timeout) as http,
        streamable_http_client(script.url, http_client=http) as (read, write, _),
        ClientSession(
            read,
            write,
            sampling_callback=sample,
            elicitation_callback=elicit,
            list_roots_callback=list_roots,
            message_handler=script.on_message,
        ) as client,
    ):
        actions: Actions = {
            "completion/complete": lambda p: client.complete(
                types.CompleteRequestParams(**p).ref, p["argument"]
            ),
            "ping": lambda _: client.send_ping(),
            "prompts/get": lambda p: client.get_prompt(**p),
            "prompts/list": lambda _: client.list_prompts(),
            "resources/list": lambda _: client.list_resources(),
            "resources/read": lambda p: client.read_resource(**p),
            "resources/subscribe": lambda p: client.subscribe_resource(**p),
            "resources/templates/list": lambda _: client.list_resource_templates(),
            "tools/call": lambda p: client.call_tool(**p, progress_callback=script.on_progress),
            "tools/list": lambda _: client.list_tools(),
        }
        await script.run(str((await client.initialize()).protocolVersion), actions)


if __name__ == "__main__":
    main(session)
