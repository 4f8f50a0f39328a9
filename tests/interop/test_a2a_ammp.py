"""A mentor and reviewer on `a2a-sdk`, behind `hornwork init --protocol ammp --over-a2a`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from uuid import uuid4

import pytest

from drivers.a2a import Agent, Client, every
from drivers.a2a_wire import SPELLINGS, Answer, Caller, Site
from drivers.clients import Object

EMAIL = "orla.quennell@mailbox.example"
ACCESS_KEY = "AKIA" + "Q7XK2M4P" + "Z9WT3BVN"
ESCALATE = "EscalateToHumanMentor"
ARTEFACT = {
    "reviewKindId": "design-light",
    "artefactType": "system-design",
    "artefactTitle": "A queue",
    "artefactSummary": "It keeps jobs in the order in which they came. " * 3,
    "artefactContent": f"Alerts go to {EMAIL}.",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory, shared: Path) -> Iterator[Site]:
    with ExitStack() as stack:
        directory = tmp_path_factory.mktemp("ammp-over-a2a")
        agent = Agent(stack, directory, "1", "--ammp")
        yield Site(stack, directory, shared, agent, "--over-a2a", protocol="ammp")


@pytest.fixture(params=[one for one in SPELLINGS if not one.is_snake], ids=str)
def caller(request: pytest.FixtureRequest, site: Site) -> Caller:
    """A new peer, with all of its rates left."""
    return Caller(site.gateway, site.gateway.new_key(f"mentee-{uuid4().hex}"), request.param)


def call(caller: Caller, skill: str, operation: str = "send", /, **arguments: object) -> Answer:
    return caller.send({"skill": skill, "arguments": arguments}, operation)


def outcome(answer: Answer) -> Any:
    """The artifact's data. 0.3 has it twice over REST, and wraps what is not an object."""
    (data,) = every("data", answer.result)
    for wrapper in ("data", "value"):
        data = data[wrapper] if isinstance(data, dict) and data.keys() == {wrapper} else data
    return data


def skills_called(site: Site, since: int) -> list[str]:
    """But for the list of review kinds, which the proxy asks for itself."""
    skills = every("skill", [json.loads(one["body"] or "{}") for one in site.agent.calls()[since:]])
    return [skill for skill in skills if skill != "ammp.list_review_kinds"]


@pytest.mark.parametrize("name", ["python0", "python1", "javascript"])
def test_an_official_client_asks_a_question(stack: ExitStack, site: Site, name: str) -> None:
    client, gateway = Client(stack, name, site.gateway.ca_file), site.gateway
    place = {"binding": "JSONRPC", "version": "0.3" if name == "python0" else "1.0"}
    client.do("connect", url=gateway.url, token=gateway.token, tamper=None, **place)
    (answer,) = every("answer", client.do("stream", text=f"May I write to {EMAIL}?"))
    assert answer.startswith("You asked: May I write to [EMAIL_1]?")


def test_the_card_keeps_the_ammp_object_and_names_only_this_binding(site: Site) -> None:
    answer = site.owner(SPELLINGS[0]).http("GET", "/.well-known/agent.json")
    (card,) = answer.result
    assert card["ammp"]["tracks"] == ["mentoring", "review"]
    assert card["ammp"]["bindings"] == ["a2a"]
    assert site.agent.url.removeprefix("http://") not in answer.text


def test_playbooks_are_listed_searched_and_read(caller: Caller) -> None:
    assert every("id", outcome(call(caller, "ammp.list_playbooks"))) == ["cite"]
    # Protocol Buffers have only one kind of number, which Python writes like this.
    found = call(caller, "ammp.search_playbooks", query="cite", maxResults=3.0)
    assert every("id", outcome(found)) == ["cite"]
    assert outcome(call(caller, "ammp.get_playbook", id="cite"))["content"] == "Cite it."


def test_a_question_and_its_answer_are_scrubbed(site: Site, caller: Caller) -> None:
    question, before = f"May I write to {EMAIL}?", len(site.agent.calls())
    answers = [caller.send(question, metadata={"from": EMAIL})]
    answers += [
        call(caller, "ammp.ask_mentor", way, question=question) for way in ("send", "stream")
    ]
    answers.append(caller.call("get", every("taskId", answers[-1].result)[0]))
    for answer in answers:
        assert outcome(answer)["answer"].startswith("You asked: May I write to [EMAIL_1]?")
        assert "mentor.person" not in answer.text
    guidance = outcome(call(caller, "ammp.escalate_to_human", topic="a release"))
    assert guidance["escalationGuidance"].startswith("Ask your operator.")
    assert "mentor.person" not in str(guidance)
    if not caller.spelling.is_old:
        listed = caller.call("list", includeArtifacts="true" if caller.spelling.is_rest else True)
        assert len(every("answer", listed.result)) == 3
        assert "mentor.person" not in listed.text
    assert "quennell" not in json.dumps(site.agent.calls()[before:])


def test_a_review_passes_whole_and_belongs_to_its_client(site: Site, caller: Caller) -> None:
    requested = call(caller, "ammp.request_review", "stream", **ARTEFACT)
    review: Object = {"reviewId": outcome(requested)["reviewId"]}
    other, before = site.other(caller.spelling), site.agent.calls()
    for skill in ("ammp.get_review", "ammp.withdraw_review"):
        assert call(other, skill, **review).refusal["code"] == "not_found"
    assert other.call("get", every("taskId", requested.result)[0]).refusal
    assert site.agent.calls() == before

    fetched = outcome(call(caller, "ammp.get_review", **review))
    assert fetched["review"]["summary"] == ARTEFACT["artefactContent"]
    assert outcome(call(caller, "ammp.withdraw_review", **review))["status"] == "withdrawn"


def test_what_the_draft_rules_out_never_reaches_the_server(site: Site, caller: Caller) -> None:
    before = len(site.agent.calls())
    refused: list[tuple[str, Object, str]] = [
        ("ask_mentor", {"question": "x" * 4001}, "invalid_argument"),
        ("ask_mentor", {"question": "Why?", "urgency": "now"}, "invalid_argument"),
        ("search_playbooks", {"query": "x" * 501}, "invalid_argument"),
        ("page_everyone", {}, "unknown_operation"),
        ("request_review", ARTEFACT | {"artefactContent": "x" * 1001}, "artefact_too_large"),
        ("request_review", ARTEFACT | {"artefactType": "prd"}, "unsupported_artefact_type"),
    ]
    for skill, arguments, code in refused:
        assert call(caller, f"ammp.{skill}", **arguments).refusal.get("code") == code, skill
    for identifying in (
        call(caller, "ammp.ask_mentor", question="Why?", contextHint=EMAIL),
        call(caller, "ammp.request_review", **ARTEFACT | {"artefactContent": ACCESS_KEY}),
    ):
        assert identifying.refusal["reason"] == "IDENTIFYING"
    assert caller.send(json.dumps({"skill": ESCALATE, "arguments": {"question": "Go?"}})).refusal
    assert skills_called(site, before) == []


def test_text_and_skill_share_the_rate_of_ten_questions(caller: Caller) -> None:
    for _ in range(5):
        assert outcome(caller.send("Why?"))["answer"]
        assert outcome(call(caller, "ammp.ask_mentor", question="Why?"))["answer"]
    assert caller.send("Why?").refusal["reason"] == "RATE_LIMITED"


def test_an_escalation_needs_both_approvals_and_runs_once(site: Site, caller: Caller) -> None:
    before = len(site.agent.calls())
    for operator in ("admin", "ammp-approver"):
        waiting = call(caller, ESCALATE, question="May I go on?").refusal
        assert waiting["reason"] == "APPROVAL"
        site.gateway.approve(waiting["approval_id"], operator)

    assert call(caller, ESCALATE, question="May I stop?").refusal["reason"] == "APPROVAL"
    assert skills_called(site, before) == []
    assert outcome(call(caller, ESCALATE, question="May I go on?"))["status"] == "pending"
    assert call(caller, ESCALATE, question="May I go on?").refusal["reason"] == "APPROVAL"
    assert skills_called(site, before) == [ESCALATE]
