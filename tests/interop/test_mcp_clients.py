"""The official clients against real servers, through the proxy."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from drivers.clients import CLIENTS, MODERN_CLIENTS, Object, Transcript, call, run_client, step
from drivers.servers import EverythingServer, PythonServer
from gateway import Gateway, Launch
from wire import DENIED, SESSIONS, STATELESS

SERVER_REQUESTS = {"sampling/createMessage", "elicitation/create", "roots/list"}
LISTS = [step(f"{kind}/list") for kind in ("tools", "prompts", "resources", "resources/templates")]
ECHO = call("echo", message="Grüße, 世界")
DOCUMENT = "demo://resource/static/document/architecture.md"
EVERYTHING_ASKS = [
    call("trigger-sampling-request", prompt="Say hello."),
    call("trigger-elicitation-request"),
    call("get-roots-list"),
]
INPUT_REQUIRED = [
    call("test_input_required_result_sampling"),
    call("ask_name"),
    call("test_input_required_result_list_roots"),
]
ASKS_IN_SESSION = [call("test_sampling", prompt="Hello."), call("test_elicitation", message="Who?")]
NO_SERVER_REQUESTS = 'forbid (principal, action in Mcp::Action::"server-request", resource);'
RULES = """
forbid (principal, action == Mcp::Action::"tools/call", resource)
when { context.tool == "count" };
forbid (principal, action == Mcp::Action::"prompts/get", resource)
when { context.prompt == "review" };
forbid (principal, action == Mcp::Action::"resources/read", resource)
when { context.uri == "note://welcome" };
forbid (principal, action == Mcp::Action::"tools/call", resource)
when { context.tool == "locate" }
unless { context.args has region && context.args.region == "north" };
"""


def both_ways(gateway: Gateway, url: str, client: str, steps: list[Object]) -> Transcript:
    """Run the steps directly and through the proxy, to the same effect and without an error."""
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_client, client, url, steps)
        proxied, direct = gateway.run_client(client, steps), running.result()
    assert (direct.fatal, proxied.fatal) == (None, None)
    assert proxied.revision == direct.revision
    for taken, ours, theirs in zip(steps, proxied.outcomes, direct.outcomes, strict=True):
        assert "result" in theirs, taken
        # A list depends on who asks, so the proxy forbids sharing it.
        if taken in LISTS and direct.revision == STATELESS:
            theirs["result"]["cacheScope"] = "private"
        assert ours == theirs, taken
    assert asked(proxied) == asked(direct)
    return proxied


def asked(transcript: Transcript) -> set[str]:
    return {request["method"] for request in transcript.requests}


def progress(transcript: Transcript, total: int) -> list[Any]:
    notes = [n for n in transcript.notifications if n["method"] == "notifications/progress"]
    return [note["params"]["progress"] for note in notes if note["params"].get("total") == total]


def names(listing: Object, kind: str, key: str = "name") -> set[str]:
    return {entry[key] for entry in listing[kind]}


def text(outcome: Object) -> str:
    return str(outcome["result"]["content"][0]["text"])


@pytest.mark.parametrize("client", CLIENTS)
def test_server_everything_behaves_as_it_does_directly(
    launch: Launch, everything: EverythingServer, client: str
) -> None:
    completion = {"type": "ref/prompt", "name": "completable-prompt"}
    steps = [
        step("ping"),
        *LISTS,
        ECHO,
        call("get-sum", a=2, b="not a number"),
        call("get-structured-content", location="Chicago"),
        call("get-tiny-image"),
        call("trigger-long-running-operation", duration=0.2, steps=4),
        step("prompts/get", name="args-prompt", arguments={"city": "Oslo"}),
        step("completion/complete", ref=completion, argument={"name": "department", "value": "E"}),
        step("resources/read", uri=DOCUMENT),
        step("resources/subscribe", uri=DOCUMENT),
        *EVERYTHING_ASKS,
    ]
    transcript = both_ways(launch("mcp", everything.url), everything.url, client, steps)
    assert transcript.revision == SESSIONS
    assert asked(transcript) == SERVER_REQUESTS
    sampled, elicited, roots = (json.dumps(outcome) for outcome in transcript.outcomes[-3:])
    assert "A sampled answer." in sampled
    assert "Ada" in elicited
    assert "file:///project" in roots
    # The SDKs may drop the last one, which comes together with the result.
    assert progress(transcript, total=4)[:3] == [1, 2, 3]


@pytest.mark.parametrize("client", CLIENTS)
def test_the_python_server_behaves_as_it_does_directly(
    launch: Launch, python_server: PythonServer, client: str
) -> None:
    modern = client in MODERN_CLIENTS
    rounds = [*INPUT_REQUIRED, call("test_input_required_result_multi_round")]
    steps = [
        *LISTS,
        ECHO,
        call("locate", region="Zürich"),
        call("count", to=5),
        call("test_error_handling"),
        call("test_multiple_content_types"),
        step("prompts/get", name="review", arguments={"code": "x = 1"}),
        step("resources/read", uri="note://welcome"),
        step("resources/read", uri="test://template/7/data"),
        *(rounds if modern else [*ASKS_IN_SESSION, call("test_reconnection")]),
    ]
    transcript = both_ways(launch("mcp", python_server.url), python_server.url, client, steps)
    assert transcript.revision == (STATELESS if modern else SESSIONS)
    assert asked(transcript) == SERVER_REQUESTS - (set() if modern else {"roots/list"})
    assert progress(transcript, total=5)[:4] == [1, 2, 3, 4]


@pytest.mark.parametrize("client", CLIENTS)
def test_refused_server_requests_never_reach_the_client(
    launch: Launch, everything: EverythingServer, client: str
) -> None:
    gateway = launch("mcp", everything.url)
    gateway.add_policy(NO_SERVER_REQUESTS)
    transcript = gateway.run_client(client, [step("tools/list"), *EVERYTHING_ASKS, ECHO])

    assert (transcript.fatal, transcript.requests) == (None, [])
    _, sampling, elicitation, roots, echo = transcript.outcomes
    # The server is told, so its tools end instead of waiting.
    assert "policy does not allow" in text(sampling)
    assert "policy does not allow" in text(elicitation)
    assert "no roots" in text(roots)
    assert "Grüße" in text(echo)


@pytest.mark.parametrize("client", CLIENTS)
def test_what_policy_forbids_is_hidden_and_refused_and_the_session_survives(
    launch: Launch, python_server: PythonServer, client: str
) -> None:
    gateway = launch("mcp", python_server.url)
    argument = 'args.region = { pointer = "/params/arguments/region", type = "string" }'
    gateway.configure(argument, "routes.mcp")
    gateway.add_policy(RULES + NO_SERVER_REQUESTS)
    forbidden = [
        call("count"),
        call("locate", region="south"),
        step("prompts/get", name="review", arguments={"code": "x = 1"}),
        step("resources/read", uri="note://welcome"),
        *(INPUT_REQUIRED if client in MODERN_CLIENTS else []),
    ]
    before = len(python_server.requests())
    transcript = gateway.run_client(client, [*LISTS, *forbidden, call("locate", region="north")])

    assert (transcript.fatal, transcript.requests) == (None, [])
    tools, prompts, resources, _, *refused, permitted = transcript.outcomes
    assert names(tools["result"], "tools") & {"count", "echo", "locate"} == {"echo", "locate"}
    listed = names(prompts["result"], "prompts")
    assert listed & {"review", "test_simple_prompt"} == {"test_simple_prompt"}
    uris = names(resources["result"], "resources", "uri")
    assert uris == {"test://static-text", "test://static-binary"}
    assert [outcome["error"]["code"] for outcome in refused] == [DENIED] * len(forbidden)
    assert text(permitted) == "north"
    arrived = "".join(request["body"] for request in python_server.requests()[before:])
    assert [word for word in ('"count"', "south", "x = 1", "welcome") if word in arrived] == []


def test_a_tool_that_differs_from_its_pin_is_hidden_until_pinned_again(
    launch: Launch, python_server: PythonServer
) -> None:
    gateway = launch("mcp", python_server.url)
    callers = (gateway.caller(), gateway.caller().connect())
    offered = names(callers[0].request("tools/list").result, "tools")
    assert set(gateway.report("mcp", "pin")["added"]) == offered
    gateway.command("reload")
    for caller in callers:
        assert names(caller.request("tools/list").result, "tools") == offered

    # As if the server had changed one tool and added another since.
    file = gateway.home / "pins" / "mcp.json"
    pins = json.loads(file.read_text("utf-8"))
    pins["tools"]["echo"] = pins["tools"].pop("count")
    gateway.replace(file, json.dumps(pins))
    for caller in callers:
        assert names(caller.request("tools/list").result, "tools") == offered - {"echo", "count"}
        assert caller.call("echo", message="Hello.").error["data"]["reason"] == "not_pinned"
        assert caller.call("count").error["data"]["reason"] == "not_pinned"

    assert set(gateway.report("mcp", "pin", "echo")["changed"]) == {"echo"}
    gateway.command("reload")
    for caller in callers:
        assert names(caller.request("tools/list").result, "tools") == offered - {"count"}
        assert caller.call("echo", message="Hi.").result["structuredContent"] == {"result": "Hi."}


def test_pins_cover_tools_that_the_server_offers_only_to_capable_clients(
    launch: Launch, everything: EverythingServer
) -> None:
    gateway = launch("mcp", everything.url)
    gateway.command("mcp", "pin")
    gateway.command("reload")
    steps = [step("ping"), step("tools/list"), ECHO, *EVERYTHING_ASKS]
    assert asked(both_ways(gateway, everything.url, "typescript1", steps)) == SERVER_REQUESTS


@pytest.mark.parametrize("client", MODERN_CLIENTS)
def test_a_scrubbed_argument_is_scrubbed_in_its_header_too(
    launch: Launch, python_server: PythonServer, client: str
) -> None:
    gateway = launch("mcp", python_server.url, "--scrub")
    address = "orla.quennell@mailbox.example"
    regions = ["north", f"near {address}", f"Zürich, {address}"]
    steps = [step("tools/list"), *(call("locate", region=region) for region in regions)]
    before = len(python_server.requests())
    named = {"elicitation/create": {"action": "accept", "content": {"name": address}}}
    _, *located, answered = run_client(
        client,
        gateway.url,
        [*steps, call("ask_name")],
        ca_file=gateway.ca_file,
        token=gateway.token,
        answers=named,
    ).outcomes

    # The server refuses a call whose header differs from its argument.
    assert [text(o) for o in located] == ["north", "near [EMAIL_1]", "Zürich, [EMAIL_1]"]
    assert "[EMAIL_1]" in text(answered)
    arrived = python_server.requests()[before:]
    mirrored = [r["headers"]["mcp-param-region"] for r in arrived if '"locate"' in r["body"]]
    assert mirrored[:2] == ["north", "near [EMAIL_1]"]
    assert mirrored[2].startswith("=?base64?")
    assert "quennell" not in json.dumps(arrived)
    assert gateway.token not in json.dumps(arrived)
