"""The reference AMMP server, unchanged, behind `hornwork init --protocol ammp`."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pytest

from drivers.ammp import HUMAN_MENTOR, AmmpServer
from drivers.clients import CLIENTS, Object, call, step
from gateway import Gateway
from wire import DENIED, RATE_LIMITED, Answer, Caller

PLAYBOOK = "example-mentoring"
TERM = "Bluefinch"
# Each detail, and the part of it that is searched for.
MARKS = {
    "email": ("orla.quennell@mailbox.example", "quennell"),
    "phone": ("+44 20 7946 0958", "7946 0958"),
    "card": ("4539 1488 0343 6467", "0343 6467"),
    "account": ("DE89370400440532013000", "370400440532013000"),
    "national id": ("SSN 536-90-4399", "536-90-4399"),
    "address": ("203.0.113.77", "203.0.113.77"),
    "access key": ("AKIA" + "Q7XK2M4P" + "Z9WT3BVN", "Q7XK2M4P"),
    "token": ("ghp" + "_" + "Zk8q3VnT7xWb" * 3, "Zk8q3VnT7xWb"),
    "password in a URL": ("postgres://app:" + "Vx7tarnPw" + "@db/x", "Vx7tarnPw"),
    "home path": ("/home/tvandersloot/src", "tvandersloot"),
    "term": (TERM, TERM),
}
# One of each family that the proxy tells apart. The others go into every field of AskMentor.
SENT_EVERYWHERE = ("email", "access key", "term")
# Nothing to scrub: the mentor may see it, but the proxy may not keep it.
PLAIN = "marmalade"
# Valid arguments for each tool.
PROSE: dict[str, Object] = {
    "SearchPlaybooks": {"query": "cite"},
    "AskMentor": {"question": "When do I escalate?", "context": "A release."},
    "EscalateToHuman": {"situation": "The build is red.", "why_stuck": "No access."},
    "EscalateToHumanMentor": {"question": "May I go on?", "context": "A release."},
}
OTHERS: dict[str, Object] = {
    "SearchPlaybooks": {"mentor": "example", "limit": 3},
    "AskMentor": {"mentor": "example"},
    "EscalateToHuman": {"mentor": "example"},
    "EscalateToHumanMentor": {"mentor": "example", "wait_seconds": 0},
    "GetEscalation": {"escalation_id": "0" * 32, "wait_seconds": 0},
    "GetPlaybook": {"id": PLAYBOOK, "mentor": "example"},
    "GetPluginArchive": {"plugin": "none"},
    "GetSkill": {"playbook_id": PLAYBOOK, "id": "01-cite-or-decline", "mentor": "example"},
    "GetSystemInfo": {},
    "ListMentors": {},
    "ListPlaybooks": {"mentor": "example"},
}
VALID = {tool: PROSE.get(tool, {}) | others for tool, others in OTHERS.items()}
ESCALATE = "EscalateToHumanMentor"
OPERATORS = ("admin", "ammp-approver")


def approved(gateway: Gateway, caller: Caller, arguments: Object) -> Answer:
    approval = caller.call(ESCALATE, **arguments).error["data"]["approval_id"]
    for operator in OPERATORS:
        gateway.approve(approval, operator)
    return caller.call(ESCALATE, **arguments)


def hiding_places(caller: Caller, text: str) -> Iterator[tuple[str, Callable[[], Answer]]]:
    """Every way to send `text`, valid or not, each with its name."""
    for tool, valid in VALID.items():
        variants: Object = {
            "an unknown argument's value": valid | {"note": text},
            "an unknown argument's name": valid | {text: 1},
            "an argument, without the required ones": {"context": text},
            "a string in place of the arguments": text,
        }
        for field in valid:
            variants[field] = valid | {field: text}
            variants[f"{field}, in an array"] = valid | {field: [text]}
            variants[f"{field}, in an object"] = valid | {field: {text: text}}
        for field in PROSE.get(tool, {}):
            variants[f"{field}, too long"] = valid | {field: f"{text} {'and so on ' * 500}"}
        for place, arguments in variants.items():
            params = {"name": tool, "arguments": arguments}
            yield f"{tool}: {place}", partial(caller.request, "tools/call", params)

    ask = {"name": "AskMentor", "arguments": VALID["AskMentor"]}
    prompt = {"type": "ref/prompt", "name": text}
    requests: dict[str, tuple[str, Object]] = {
        "_meta": ("tools/call", ask | {"_meta": {"note": text, text: 1, "baggage": text}}),
        "_meta, as a string": ("tools/call", ask | {"_meta": text}),
        "a progress token": ("tools/call", ask | {"_meta": {"progressToken": text}}),
        "an unknown parameter": ("tools/call", ask | {"note": text, text: 1}),
        "a tool's name": ("tools/call", {"name": text}),
        "a tool's name, as an array": ("tools/call", {"name": [text]}),
        "a prompt's name": ("prompts/get", {"name": text}),
        "a resource": ("resources/read", {"uri": f"ammp://playbooks/{quote(text)}"}),
        "a completion": ("completion/complete", {"ref": prompt, "argument": {"value": text}}),
        "a cursor": ("tools/list", {"cursor": text}),
        "a log level": ("logging/setLevel", {"level": text}),
        "a task": ("tasks/get", {"taskId": text}),
        "a method": (text, {}),
    }
    for place, (method, params) in requests.items():
        yield place, partial(caller.request, method, params)

    cancelled = {"method": "notifications/cancelled", "params": {"requestId": 1, "reason": text}}
    bodies: dict[str, Object] = {
        "a request's id": {"id": text, "method": "tools/call", "params": ask},
        "an invalid request's id": {"id": text, "method": "logging/setLevel", "params": {}},
        "an unknown member": {"id": 0, "method": "ping", "note": text},
        "a cancellation": cancelled,
        "a response": {"id": text, "result": {"note": text}},
        "an error": {"id": 0, "error": {"code": 1, "message": text}},
    }
    for place, body in bodies.items():
        yield place, partial(caller.post, body)
    yield "a body that is not JSON", partial(caller.send, "POST", text)
    yield "a batch", partial(caller.send, "POST", json.dumps([cancelled]))

    for header in ("User-Agent", "Baggage", "Cookie", "Mcp-Session-Id", "Last-Event-ID", "Accept"):
        yield header, partial(caller.request, "tools/call", ask, {header: text})
    yield "a revision", partial(caller.request, "ping", {}, {"MCP-Protocol-Version": text})
    for place, suffix in (("a query string", "?note="), ("a path", "/")):
        elsewhere = caller.at(caller.url + suffix + quote(text, safe="@/:+"))
        yield place, partial(elsewhere.request, "tools/call", ask)
        yield f"{place}, with GET", partial(elsewhere.send, "GET")
    card = caller.at(f"{caller.url}/.well-known/agent.json?note={quote(text, safe='@/:+')}")
    yield "the card's query string", partial(card.send, "GET")

    greetings: Object = {
        "clientInfo": {"name": text, "version": text, "title": text},
        "capabilities": {"experimental": {text: {"note": text}}},
        "protocolVersion": text,
    }
    for member, value in greetings.items():
        for place, sent in ((member, value), (f"{member}, as an array", [text])):
            yield place, partial(caller.at(caller.url).initialize, **{member: sent})


def holding(files: dict[str, str], part: str) -> list[str]:
    spellings = {part.lower(), quote(part).lower()}
    return [name for name, text in files.items() if any(s in text.lower() for s in spellings)]


def test_without_the_proxy_the_server_keeps_every_mark(stack: ExitStack, tmp_path: Path) -> None:
    server = AmmpServer(stack, tmp_path)
    caller = Caller(stack, server.url, server.key).connect()
    for detail, _ in MARKS.values():
        caller.call("AskMentor", question=[detail])
        caller.call(ESCALATE, question=detail, wait_seconds=0)
    for _, part in MARKS.values():
        assert {"ammp.log", "data/escalations.jsonl"} <= set(holding(server.retained(), part))


def test_no_mark_is_kept_on_either_side_wherever_it_is_sent(
    mentoring: Gateway, ammp: AmmpServer
) -> None:
    terms = mentoring.home / "terms.txt"
    terms.write_text(f"{TERM}\n", encoding="utf-8")
    mentoring.configure(f'terms_file = "{terms.name}"', "compartments.ammp-clients")
    # So that nothing is stopped by a limit instead.
    mentoring.configure('settings.rates = "off"', "routes.ammp")
    mentoring.configure("[approvals]\nper_peer = 1000\n[audit]\nrefusal_budget = 100000")
    caller = mentoring.caller().connect()

    leaks: dict[str, list[str]] = {}
    with ammp.log.open(encoding="utf-8", errors="replace") as log:
        # One at a time, because the server shortens a long value before it logs it.
        for kind, (detail, part) in MARKS.items():
            for place, send in hiding_places(caller, detail):
                if kind not in SENT_EVERYWHERE and not place.startswith("AskMentor"):
                    continue
                assert send().status < 500, place
                if holding({"log": log.read()}, part):
                    leaks.setdefault(place, []).append(kind)
    for place, send in hiding_places(caller, PLAIN):
        assert send().status < 500, place
    story = f"The {PLAIN} job failed for " + " and ".join(detail for detail, _ in MARKS.values())
    for tool, prose in PROSE.items():
        arguments = VALID[tool] | dict.fromkeys(prose, story)
        escalating = tool == ESCALATE
        sent = (
            approved(mentoring, caller, arguments) if escalating else caller.call(tool, **arguments)
        )
        assert "error" not in sent.outcome, tool

    escalation = ammp.escalations()[-1]
    for field in PROSE[ESCALATE]:
        assert str(escalation[field]).startswith(f"The {PLAIN} job failed for [EMAIL_1] and [")
    theirs, ours = ammp.retained(), mentoring.retained()
    del ours[terms.name]
    assert {"state", "audit"} <= {folder for name in ours for folder in Path(name).parts}
    assert "DEBUG" in ours["hornwork.log"]
    assert holding(ours, PLAIN) == []
    for _, part in MARKS.values():
        assert holding(ours, part) == [], part
    for _, part in MARKS.values():
        assert holding(theirs, part) == [], f"{part}; first seen after {json.dumps(leaks)}"


def test_every_tool_answers_as_it_does_directly_but_for_contact_details(
    stack: ExitStack, mentoring: Gateway, ammp: AmmpServer
) -> None:
    proxied, direct = mentoring.caller().connect(), Caller(stack, ammp.url, ammp.key).connect()
    tools = {tool["name"]: tool for tool in proxied.request("tools/list").result["tools"]}
    assert tools.keys() == {tool["name"] for tool in direct.request("tools/list").result["tools"]}
    assert tools.keys() == VALID.keys()
    assert [name for name, t in tools.items() if not t["annotations"]["readOnlyHint"]] == [ESCALATE]

    assert HUMAN_MENTOR["contact"] in direct.call("ListMentors").text
    for tool in VALID.keys() - {ESCALATE, "GetEscalation", "GetSystemInfo"}:
        expected = json.dumps(direct.call(tool, **VALID[tool]).outcome)
        for detail in ("contact", "url"):
            expected = expected.replace(json.dumps(HUMAN_MENTOR[detail]), "null")
        answer = proxied.call(tool, **VALID[tool])
        assert answer.outcome == answer.result["structuredContent"] == json.loads(expected), tool
    assert proxied.call("GetSystemInfo").outcome["name"] == "ammp-mcp"
    escalation = approved(mentoring, proxied, VALID[ESCALATE]).outcome["escalation_id"]
    fetched = proxied.call("GetEscalation", escalation_id=escalation).result
    assert fetched == direct.call("GetEscalation", escalation_id=escalation).result


@pytest.mark.parametrize("client", CLIENTS)
def test_a_session_survives_refusals_by_rate_policy_and_form(
    mentoring: Gateway, client: str
) -> None:
    ask = call("AskMentor", question=f"May I write to {MARKS['email'][0]}?")
    refused = [call(ESCALATE, **VALID[ESCALATE]), call("SearchPlaybooks", query="x" * 501)]
    steps = [step("tools/list"), *[ask] * 11, *refused, call("ListPlaybooks")]
    transcript = mentoring.run_client(client, steps)

    assert transcript.fatal is None
    _, *answers, eleventh, unapproved, too_long, playbooks = transcript.outcomes
    questions = [answer["result"]["structuredContent"]["question"] for answer in answers]
    assert questions == ["May I write to [EMAIL_1]?"] * 10
    assert eleventh["error"]["code"] == RATE_LIMITED
    assert unapproved["error"]["code"] == DENIED
    assert too_long["result"]["isError"]
    assert playbooks["result"]["structuredContent"]["playbooks"][0]["id"] == PLAYBOOK


def test_a_rate_belongs_to_the_caller_and_not_to_a_session_or_key(mentoring: Gateway) -> None:
    first = mentoring.caller().connect()
    for _ in range(10):
        assert first.call("AskMentor", question="Why?").outcome["answer"]
    same, other = (mentoring.caller(mentoring.new_key(p)).connect() for p in ("client", "other"))
    assert same.call("AskMentor", question="Why?").error["code"] == RATE_LIMITED
    assert other.call("AskMentor", question="Why?").outcome["answer"]


@pytest.mark.parametrize("operators", [OPERATORS, OPERATORS[::-1]], ids="-then-".join)
def test_an_escalation_needs_both_approvals_and_runs_once(
    mentoring: Gateway, ammp: AmmpServer, operators: tuple[str, str]
) -> None:
    caller, other = mentoring.caller().connect(), mentoring.caller(mentoring.new_key("b")).connect()
    arguments, before = VALID[ESCALATE], len(ammp.escalations())
    for operator in operators:
        waiting = caller.call(ESCALATE, **arguments).error["data"]
        assert waiting["reason"] == "approval"
        mentoring.approve(waiting["approval_id"], operator)

    reworded = arguments | {"question": "May I stop?"}
    assert caller.call(ESCALATE, **reworded).error["data"]["reason"] == "approval"
    assert other.call(ESCALATE, **arguments).error["data"]["reason"] == "approval"
    assert len(ammp.escalations()) == before
    assert caller.call(ESCALATE, **arguments).outcome["status"] == "pending"
    assert caller.call(ESCALATE, **arguments).error["data"]["reason"] == "approval"
    assert [record["question"] for record in ammp.escalations()[before:]] == ["May I go on?"]


def test_no_permit_replaces_the_approvals(mentoring: Gateway, ammp: AmmpServer) -> None:
    mentoring.add_policy("permit (principal, action, resource);")
    caller, before = mentoring.caller().connect(), len(ammp.escalations())
    for spelling in (ESCALATE, ESCALATE.lower(), f"{ESCALATE} "):
        assert caller.call(spelling, **VALID[ESCALATE]).error["data"]["decision_id"]
    assert len(ammp.escalations()) == before


def test_the_card_names_the_proxy_and_no_way_round_it(mentoring: Gateway, ammp: AmmpServer) -> None:
    answer = mentoring.caller(url=f"{mentoring.url}/.well-known/agent.json").send("GET")
    assert answer.message["url"] == mentoring.url
    assert answer.message["ammp"]["privacyPosture"]["retention"] == "no-retention"
    hidden = (ammp.origin, HUMAN_MENTOR["contact"], HUMAN_MENTOR["url"])
    assert [detail for detail in hidden if detail in answer.text] == []


def test_the_export_has_one_callers_operations_and_only_the_drafts_fields(
    mentoring: Gateway,
) -> None:
    caller = mentoring.caller().connect()
    mentoring.caller(mentoring.new_key("other")).connect().call("ListPlaybooks")
    for question in ("Why?", "Why?", "How?", 7):
        caller.call("AskMentor", question=question)
    approved(mentoring, caller, VALID[ESCALATE])
    # Stopping writes whatever records are still queued.
    mentoring.restart()

    records = mentoring.export("--format", "ammp", "--peer", "client")
    assert [(record["operation"], record["outcome"]) for record in records] == [
        *[("AskMentor", "success")] * 3,
        ("AskMentor", "invalid_argument"),
        (ESCALATE, "approval_needed"),
        (ESCALATE, "success"),
    ]
    for record in records:
        assert record.keys() == {"timestamp", "caller", "operation", "outcome", "payloadHash"}
        assert datetime.fromisoformat(record["timestamp"]).tzinfo
    assert records[0]["payloadHash"] == records[1]["payloadHash"] != records[2]["payloadHash"]
    (other,) = mentoring.export("--format", "ammp", "--peer", "other")
    assert len({"client", other["caller"], *(record["caller"] for record in records)}) == 3
