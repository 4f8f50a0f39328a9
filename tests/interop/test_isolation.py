"""Client B cannot read, withdraw or detect what is client A's."""

import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import pytest

from drivers.ammp import AmmpServer
from drivers.oauth import AuthorizationServer
from drivers.servers import EverythingServer, PythonServer
from gateway import Gateway, Launch
from wire import Answer, Caller

ARTEFACT = {
    "reviewKindId": "design-light",
    "artefactType": "system-design",
    "artefactTitle": "Queue design",
    "artefactSummary": "A queue between two services. " * 4,
    "artefactContent": "Alerts go to orla.quennell@mailbox.example from 203.0.113.77.",
}


def seen(answer: Answer) -> object:
    """All of an answer but what differs between any two: the time, and the two ids."""
    varying = ("date", "content-length", "hornwork-decision-id")
    headers = [(name, value) for name, value in answer.headers.items() if name not in varying]
    text = answer.text.replace(answer.headers["Hornwork-Decision-Id"], "")
    return answer.status, headers, re.sub(r'"id":\d+', "", text)


def undetectable(real: str, ask: Callable[[str], Answer]) -> Answer:
    """Asking for `real` is answered like asking for an id of its shape that never existed."""
    answer = ask(real)
    assert seen(answer) == seen(ask(("1" if real[0] == "0" else "0") + real[1:]))
    return answer


def assert_session_sealed(a: Caller, b: Caller) -> None:
    def posing(session: str) -> Caller:
        caller = b.at(b.url)
        caller.session = session
        return caller

    assert a.session
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 1}}
    attempts: list[Callable[[str], Answer]] = [
        lambda session: posing(session).request("tools/list"),
        lambda session: posing(session).call("echo", message="Hello."),
        lambda session: posing(session).post(cancel),
        lambda session: posing(session).post({"id": 0, "result": {}}),
        lambda session: posing(session).send("GET"),
        lambda session: posing(session).send("DELETE"),
    ]
    for attempt in attempts:
        assert undetectable(a.session, attempt).status == 404
    assert a.request("tools/list").result["tools"]


def test_a_session_is_its_peers_whatever_the_key_and_after_a_restart(
    launch: Launch, everything: EverythingServer
) -> None:
    gateway = launch("mcp", everything.url)
    a, b = gateway.caller().connect(), gateway.caller(gateway.new_key("b")).connect()
    assert_session_sealed(a, b)
    a.token = gateway.new_key("client")
    gateway.restart()
    assert_session_sealed(a, b)
    assert a.send("DELETE").status == 200
    assert a.request("ping").status == 404


def test_two_subjects_of_one_issuer_are_kept_apart(
    launch: Launch, python_server: PythonServer, authorization_server: AuthorizationServer
) -> None:
    gateway = launch("mcp", python_server.url, "--oauth-issuer", authorization_server.issuer)
    token = partial(authorization_server.token, gateway.url, "tools")
    a = gateway.caller(token(subject="alice")).connect()
    a.token = token(subject="alice")
    assert_session_sealed(a, gateway.caller(token(subject="bob")).connect())
    # A subject that is spelled like a configured peer is not that peer.
    namesake = gateway.caller(token(subject="client")).connect()
    assert_session_sealed(gateway.caller().connect(), namesake)


def test_a_stream_cannot_be_resumed_from_another_peers_session(
    launch: Launch, python_server: PythonServer
) -> None:
    # This server keeps the events of all sessions in one store, and replays them to anyone.
    gateway = launch("mcp", python_server.url)
    a, b = gateway.caller().connect(), gateway.caller(gateway.new_key("b")).connect()
    event = re.findall(r"^id: ?(\S+)", a.call("echo", message="For A.").text, re.MULTILINE)[0]
    refused = undetectable(event, lambda id: b.send("GET", headers={"Last-Event-ID": id}))
    assert 400 <= refused.status < 500


def test_a_task(launch: Launch, everything: EverythingServer) -> None:
    gateway = launch("mcp", everything.url)
    a, b = gateway.caller().connect(), gateway.caller(gateway.new_key("b")).connect()
    research = {"name": "simulate-research-query", "arguments": {"topic": "tides"}, "task": {}}
    task = a.request("tools/call", research).result["task"]["taskId"]

    def ask(method: str, id: str) -> Answer:
        related = {"_meta": {"io.modelcontextprotocol/related-task": {"taskId": id}}}
        return b.request(method, {"taskId": id} if method.startswith("tasks/") else related)

    for method in ("tasks/get", "tasks/result", "tasks/cancel", "tools/list"):
        assert undetectable(task, partial(ask, method)).error["data"]["reason"] == "not_found"
    assert b.request("tasks/list").result["tasks"] == []
    assert [listed["taskId"] for listed in a.request("tasks/list").result["tasks"]] == [task]
    assert "tides" in a.request("tasks/result", {"taskId": task}).result["content"][0]["text"]
    assert a.request("tasks/get", {"taskId": task}).result["status"] == "completed"


def test_an_escalation(stack: ExitStack, mentoring: Gateway, ammp: AmmpServer) -> None:
    a, b = mentoring.caller().connect(), mentoring.caller(mentoring.new_key("b")).connect()
    escalate = partial(a.call, "EscalateToHumanMentor", question="May I?", wait_seconds=0)
    approval = escalate().error["data"]["approval_id"]
    mentoring.approve(approval, "admin")
    mentoring.approve(approval, "ammp-approver")
    escalation = escalate().outcome["escalation_id"]

    refused = undetectable(escalation, lambda id: b.call("GetEscalation", escalation_id=id))
    assert refused.outcome["error"] == "not_found"
    # To the server, both clients are the holder of the proxy's key.
    for caller in (a, Caller(stack, ammp.url, ammp.key).connect()):
        assert "error" not in caller.call("GetEscalation", escalation_id=escalation).outcome


@pytest.mark.parametrize("in_sessions", [True, False], ids=["sessions", "stateless"])
def test_a_review(launch: Launch, reviewer: PythonServer, in_sessions: bool) -> None:
    gateway = launch("ammp", reviewer.url)
    a, b = gateway.caller(), gateway.caller(gateway.new_key("b"))
    if in_sessions:
        a.connect()
        b.connect()
    review = a.call("ammp_request_review", **ARTEFACT).outcome["reviewId"]
    assert b.call("ammp_request_review", **ARTEFACT).outcome["reviewId"] != review
    gateway.restart()

    def ask(tool: str, id: str) -> Answer:
        return b.call(tool, reviewId=id)

    def read(caller: Caller, id: str) -> Answer:
        return caller.request("resources/read", {"uri": f"ammp://reviews/{id}"})

    before = len(reviewer.requests())
    for tool in ("ammp_get_review", "ammp_withdraw_review"):
        assert undetectable(review, partial(ask, tool)).outcome["error"] == "not_found"
    assert undetectable(review, partial(read, b)).error["data"]["reason"] == "not_found"
    assert review not in json.dumps(reviewer.requests()[before:])

    # The reviewer quotes the artefact, which reached it whole.
    fetched = a.call("ammp_get_review", reviewId=review).outcome
    assert fetched["review"]["summary"] == ARTEFACT["artefactContent"]
    assert json.loads(read(a, review).result["contents"][0]["text"]) == fetched
    assert a.call("ammp_withdraw_review", reviewId=review).outcome["status"] == "withdrawn"
    assert undetectable(review, partial(ask, "ammp_get_review")).outcome["error"] == "not_found"
    assert [name for name, text in gateway.retained().items() if "Alerts go" in text] == []
