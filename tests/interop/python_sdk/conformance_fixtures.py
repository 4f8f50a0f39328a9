"""The tools, prompts and resources that the conformance suite's server scenarios call by name.

The suite's own reference server is not in its npm package.
"""

import asyncio
import base64
import json
from collections.abc import Callable
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.mcpserver import Context, MCPServer, UserMessage
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool
from mcp.shared.message import ServerMessageMetadata

Object = dict[str, Any]
Asking = str | types.InputRequiredResult


def schema_tool() -> Tool:
    """A tool whose schema has the JSON Schema 2020-12 keywords that must reach the client."""

    def json_schema_2020_12_tool() -> str:
        """Does nothing."""
        return "Done."

    tool = Tool.from_function(json_schema_2020_12_tool)
    tool.parameters = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {}, "email": {}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    }
    return tool


server = MCPServer("interop", version="1", tools=[schema_tool()])

BYTES = b"not really media"
DATA = base64.b64encode(BYTES).decode()
TEXT = types.TextContent(text="Some text.")
IMAGE = types.ImageContent(data=DATA, mime_type="image/png")
ROOTS = types.ListRootsRequest()


def embedded(uri: str) -> types.EmbeddedResource:
    contents = types.TextResourceContents(uri=uri, mime_type="text/plain", text="Embedded text.")
    return types.EmbeddedResource(resource=contents)


def form(properties: Object, message: str = "Fill this in.") -> types.ElicitRequest:
    schema = {"type": "object", "properties": properties}
    params = types.ElicitRequestFormParams(message=message, requested_schema=schema)
    return types.ElicitRequest(params=params)


def text_form(field: str) -> types.ElicitRequest:
    return form({field: {"type": "string"}})


def sampling(prompt: str) -> types.CreateMessageRequest:
    message = types.SamplingMessage(role="user", content=types.TextContent(text=prompt))
    params = types.CreateMessageRequestParams(messages=[message], max_tokens=100)
    return types.CreateMessageRequest(params=params)


def ask(ctx: Context, requests: types.InputRequests, state: str | None = None) -> Asking:
    """input_required until every request is answered; then text that quotes the answers."""
    answers = ctx.input_responses or {}
    if ctx.request_state != state or not requests.keys() <= answers.keys():
        return types.InputRequiredResult(input_requests=requests, request_state=state)
    quoted = {key: answers[key].model_dump(mode="json", exclude_none=True) for key in requests}
    return f"state-ok {json.dumps(quoted)}"


async def ask_in_session(
    ctx: Context, request: types.ElicitRequest | types.CreateMessageRequest
) -> str:
    """Sends the request on the call's own stream, as the session revisions do."""
    eliciting = isinstance(request, types.ElicitRequest)
    result: type[types.Result] = types.ElicitResult if eliciting else types.CreateMessageResult
    related = ServerMessageMetadata(related_request_id=ctx.request_id)
    answer: types.Result = await ctx.session.send_request(request, result, metadata=related)
    return answer.model_dump_json(exclude_none=True)


def fixture_tool(name: str) -> Callable[[Callable[..., object]], object]:
    return server.tool(f"test_{name}", description=name, structured_output=False)


def fixed_tool(name: str, *content: types.ContentBlock) -> None:
    @fixture_tool(name)
    def tool() -> types.CallToolResult:
        return types.CallToolResult(content=list(content))


def asking_tool(name: str, requests: types.InputRequests, state: str | None = None) -> None:
    @fixture_tool(name)
    def tool(ctx: Context) -> Asking:
        return ask(ctx, requests, state)


fixed_tool("simple_text", TEXT)
fixed_tool("image_content", IMAGE)
fixed_tool("audio_content", types.AudioContent(data=DATA, mime_type="audio/wav"))
fixed_tool("embedded_resource", embedded("test://embedded-resource"))
fixed_tool("multiple_content_types", TEXT, IMAGE, embedded("test://mixed-content-resource"))

NAME = text_form("name")
CONFIRM = form({"ok": {"type": "boolean"}})
asking_tool("streaming_elicitation", {"user_name": NAME})
asking_tool("input_required_result_elicitation", {"user_name": NAME})
asking_tool("input_required_result_sampling", {"capital_question": sampling("Name a capital.")})
asking_tool("input_required_result_list_roots", {"client_roots": ROOTS})
asking_tool("input_required_result_request_state", {"confirm": CONFIRM}, "asked")
asking_tool("input_required_result_tampered_state", {"confirm": CONFIRM}, "asked")
asking_tool("input_required_result_capabilities", {"greeting": sampling("Say hello.")})
asking_tool(
    "input_required_result_multiple_inputs",
    {"user_name": NAME, "greeting": sampling("Say hello."), "client_roots": ROOTS},
    "asked",
)


@fixture_tool("input_required_result_multi_round")
def multi_round(ctx: Context) -> Asking:
    if ctx.request_state != "second":
        first = ask(ctx, {"step1": NAME}, "first")
        if not isinstance(first, str):
            return first
    return ask(ctx, {"step2": text_form("color")}, "second")


@fixture_tool("missing_capability")
def missing_capability(ctx: Context) -> str:
    if ctx.client_capabilities is None or ctx.client_capabilities.sampling is None:
        required: Object = {"requiredCapabilities": {"sampling": {}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "Sampling is needed.", required)
    return "Done."


@fixture_tool("error_handling")
def error_handling() -> str:
    raise ToolError("This tool always fails.")


@fixture_tool("tool_with_progress")
async def with_progress(ctx: Context) -> str:
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


async def with_logging(ctx: Context) -> str:
    for line in ("Started.", "Working.", "Finished."):
        await ctx.info(line)
        await asyncio.sleep(0.05)
    return "Done."


fixture_tool("tool_with_logging")(with_logging)
fixture_tool("logging_tool")(with_logging)


@fixture_tool("trigger_tool_change")
async def trigger_tool_change(ctx: Context) -> str:
    await ctx.notify_tools_changed()
    return "Done."


@fixture_tool("trigger_prompt_change")
async def trigger_prompt_change(ctx: Context) -> str:
    await ctx.notify_prompts_changed()
    return "Done."


@fixture_tool("reconnection")
async def reconnection(ctx: Context) -> str:
    """Closes its stream, so that the client gets the result only by resuming."""
    await ctx.close_sse_stream()
    await asyncio.sleep(0.1)
    return "Done."


@fixture_tool("sampling")
async def sample(ctx: Context, prompt: str) -> str:
    return await ask_in_session(ctx, sampling(prompt))


@fixture_tool("elicitation")
async def elicit(ctx: Context, message: str) -> str:
    fields = {"username": {"type": "string"}, "email": {"type": "string"}}
    return await ask_in_session(ctx, form(fields, message))


@fixture_tool("elicitation_sep1034_defaults")
async def elicit_defaults(ctx: Context) -> str:
    fields = {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    }
    return await ask_in_session(ctx, form(fields))


@fixture_tool("elicitation_sep1330_enums")
async def elicit_enums(ctx: Context) -> str:
    plain = {"type": "string", "enum": ["option1", "option2"]}
    titled = [{"const": "value1", "title": "One"}, {"const": "value2", "title": "Two"}]
    fields = {
        "untitledSingle": plain,
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {**plain, "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": plain},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }
    return await ask_in_session(ctx, form(fields))


@server.resource("test://static-text", description="Text", mime_type="text/plain")
def static_text() -> str:
    return TEXT.text


@server.resource("test://static-binary", description="Bytes", mime_type="image/png")
def static_binary() -> bytes:
    return BYTES


@server.resource("test://template/{id}/data", description="Its id", mime_type="application/json")
def templated(id: str) -> str:
    return json.dumps({"id": id})


@server.prompt("test_simple_prompt", description="Text")
def simple_prompt() -> str:
    return TEXT.text


@server.prompt("test_prompt_with_arguments", description="Its arguments")
def prompt_with_arguments(arg1: str, arg2: str) -> str:
    return f"{arg1} {arg2}"


@server.prompt("test_prompt_with_embedded_resource", description="A resource")
def prompt_with_resource(resourceUri: str) -> list[UserMessage]:
    return [UserMessage(embedded(resourceUri)), UserMessage(TEXT)]


@server.prompt("test_prompt_with_image", description="An image")
def prompt_with_image() -> list[UserMessage]:
    return [UserMessage(IMAGE), UserMessage(TEXT)]


@server.prompt("test_input_required_result_prompt", description="Asks for context")
def asking_prompt(ctx: Context) -> Asking:
    return ask(ctx, {"user_context": text_form("context")})


async def complete(ref: object, argument: object, context: object) -> types.Completion:
    return types.Completion(values=["paris", "park"])


async def acknowledge(ctx: object, params: object) -> types.EmptyResult:
    return types.EmptyResult()


server.completion()(complete)  # type: ignore[no-untyped-call]
# MCPServer has no public way to serve these methods of the session revisions.
for method in ("logging/setLevel", "resources/subscribe", "resources/unsubscribe"):
    server._lowlevel_server.add_request_handler(method, types.RequestParams, acknowledge)
