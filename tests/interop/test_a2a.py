"""What the proxy keeps from an A2A agent and from its other callers, in every spelling."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

from drivers.a2a import Agent, every, states
from drivers.a2a_wire import HOOK, SPELLINGS, STRANGE_HOOK, Answer, Caller, Site, Spelling

# The official server ignores a query's parameters in snake case.
LISTING = [one for one in SPELLINGS if not one.is_old and not (one.is_rest and one.is_snake)]
PLAIN = SPELLINGS[0]
ON_A_TASK = ("get", "cancel", "subscribe", "create_push", "get_push", "list_push", "delete_push")
EMAIL = "orla.quennell@mailbox.example"
in_each_spelling = pytest.mark.parametrize("spelling", SPELLINGS, ids=str)


@pytest.fixture(scope="module")
def agent(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Agent]:
    with ExitStack() as stack:
        yield Agent(stack, tmp_path_factory.mktemp("a2a-agent"), "1")


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory, shared: Path, agent: Agent) -> Iterator[Site]:
    with ExitStack() as stack:
        yield Site(stack, tmp_path_factory.mktemp("a2a"), shared, agent)


@pytest.fixture(scope="module")
def scrubbing(
    tmp_path_factory: pytest.TempPathFactory, shared: Path, agent: Agent
) -> Iterator[Site]:
    with ExitStack() as stack:
        yield Site(stack, tmp_path_factory.mktemp("a2a"), shared, agent, "--scrub")


def uses(caller: Caller, task: str) -> dict[str, Callable[[], Answer]]:
    """Every way to name a task."""
    ways: dict[str, Callable[[], Answer]] = {
        operation: partial(caller.call, operation, task) for operation in ON_A_TASK
    }
    for send in ("send", "stream"):
        ways[f"{send} to it"] = partial(caller.send, "this", send, taskId=task)
        ways[f"{send} about it"] = partial(caller.send, "this", send, referenceTaskIds=[task])
    return ways


def without_ids(answer: Answer) -> tuple[int, str]:
    return answer.status, re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}", "", answer.text)


@in_each_spelling
def test_anothers_task_looks_like_one_that_does_not_exist(site: Site, spelling: Spelling) -> None:
    task, _ = site.owner(PLAIN).start("ask")
    other, before = site.other(spelling), site.agent.calls()
    unknown = uses(other, str(uuid4()))
    for way, use in uses(other, task).items():
        answer = use()
        assert answer.refusal["reason"] == "TASK_NOT_FOUND", way
        assert answer.status == (404 if spelling.is_rest else 200), way
        assert answer.messages[0]["error"]["code"] == (404 if spelling.is_rest else -32001), way
        assert without_ids(answer) == without_ids(unknown[way]()), way
    assert site.agent.calls() == before


@in_each_spelling
def test_the_owner_reaches_its_task_in_another_spelling(site: Site, spelling: Spelling) -> None:
    owner = site.owner(spelling)
    for way in uses(owner, ""):
        # A subscription to a finished task ends at once.
        task, _ = site.owner(PLAIN).start("done" if way == "subscribe" else "ask")
        before = len(site.agent.calls())
        assert "decision_id" not in uses(owner, task)[way]().text, way
        (call,) = site.agent.calls()[before:]
        assert task in call["target"] + call["body"], way


@in_each_spelling
def test_anothers_context_cannot_be_joined(site: Site, spelling: Spelling) -> None:
    owner, other = site.owner(spelling), site.other(spelling)
    chosen = str(uuid4())
    assert owner.start("mine", contextId=chosen)[1] == chosen
    for context in (chosen, owner.start("mine")[1]):
        before = site.agent.calls()
        for send in ("send", "stream"):
            assert other.send("this", send, contextId=context).refusal
        assert site.agent.calls() == before
        assert owner.start("again", contextId=context)[1] == context


def test_a_context_cannot_be_detected_where_only_the_agent_makes_them(
    stack: ExitStack, tmp_path: Path, shared: Path, agent: Agent
) -> None:
    site = Site(stack, tmp_path, shared, agent)
    site.gateway.configure("settings.client_contexts = false", "routes.a2a")
    _, context = site.owner(PLAIN).start("mine")
    for spelling in SPELLINGS:
        send = partial(site.other(spelling).send, "this")
        assert without_ids(send(contextId=context)) == without_ids(send(contextId=str(uuid4())))
        assert site.owner(spelling).start("again", contextId=context)[1] == context


def test_two_spellings_in_one_request_hide_no_task(site: Site) -> None:
    theirs, _ = site.owner(PLAIN).start("ask")
    rpc, rest = site.other(PLAIN), site.other(Spelling("1.0", is_rest=True))
    own, _ = rpc.start("ask")
    before = site.agent.calls()
    for caller in (rpc, rest):
        assert caller.send("this", taskId=own, task_id=theirs).refusal
        assert caller.send("this", task_id=theirs, taskId=own).refusal
        assert caller.send("this", taskId="", task_id=theirs).refusal
    assert rest.http("POST", f"/rest/tasks/{own}:cancel", {"id": theirs}).refusal
    assert rest.http("GET", f"/rest/tasks/{own}?id={theirs}").refusal
    pushes = f"/rest/tasks/{own}/pushNotificationConfigs"
    assert rest.http("POST", pushes, {"task_id": theirs, "url": HOOK}).refusal
    for path in (f"/rest/tenant/tasks/{theirs}", f"/rest/tasks/{theirs.replace('-', '%2D')}"):
        assert rest.http("GET", path).status in (400, 404), path
    assert site.agent.calls() == before


@pytest.mark.parametrize("spelling", LISTING, ids=str)
def test_a_list_shows_only_ones_own_tasks_on_every_page(site: Site, spelling: Spelling) -> None:
    lister = Caller(site.gateway, site.gateway.new_key(f"lister-{uuid4().hex}"), spelling)
    pairs = [(lister.start("mine")[0], site.owner(PLAIN).start("theirs")) for _ in range(3)]
    own = {task for task, _ in pairs}
    whole = lister.call("list").result
    assert set(every("id", every("tasks", whole))) == own
    assert every("totalSize", whole) == [3]

    # The agent lists the newest first, so three pages hold these six tasks.
    seen: list[str] = []
    token = ""
    for _ in range(3):
        page = lister.call("list", pageSize=2, pageToken=token).result
        seen += every("id", every("tasks", page))
        (token,) = every("nextPageToken", page)
        if token:
            assert site.other(spelling).call("list", pageToken=token).refusal
    assert sorted(seen) == sorted(own)

    context = pairs[0][1][1]
    theirs, unknown = (lister.call("list", contextId=one) for one in (context, str(uuid4())))
    assert without_ids(theirs) == without_ids(unknown)
    filtered = site.owner(spelling).call("list", contextId=context).result
    assert every("id", every("tasks", filtered)) == [pairs[0][1][0]]


@pytest.mark.parametrize("spelling", [one for one in SPELLINGS if one.is_old], ids=str)
def test_a_list_in_the_old_version_shows_no_others_task(site: Site, spelling: Spelling) -> None:
    task, _ = site.owner(PLAIN).start("mine")
    assert task not in site.other(spelling).call("list").text


@in_each_spelling
def test_only_listed_push_urls_reach_the_agent(site: Site, spelling: Spelling) -> None:
    owner = site.owner(spelling)
    task, _ = owner.start("ask")
    ways: list[Callable[[str], Answer]] = [
        partial(owner.call, "create_push", task),
        partial(owner.send, "this", "send"),
        partial(owner.send, "this", "stream"),
    ]
    strange = (
        STRANGE_HOOK,
        HOOK.replace("https", "http"),
        HOOK.replace(".example", ".example.elsewhere.example"),
        HOOK.replace(".example", ".example@elsewhere.example"),
        HOOK.replace(".example", ".example:8443"),
        f"{HOOK}-other",
        f"{HOOK}/../other",
    )
    for way in ways:
        before = site.agent.calls()
        for url in strange:
            assert way(url).refusal, url
        assert site.agent.calls() == before
        assert way(HOOK).result
        assert HOOK in site.agent.calls()[-1]["body"]


@in_each_spelling
def test_no_card_leads_round_the_proxy(site: Site, spelling: Spelling) -> None:
    owner = site.owner(spelling)
    cards = [owner.http("GET", f"/.well-known/{name}.json") for name in ("agent-card", "agent")]
    for card in (*cards, owner.call("extended_card")):
        assert every("name", card.result)[0] == "Echo"
        for hidden in (site.agent.url.removeprefix("http://"), "GRPC", "the-agents-own"):
            assert hidden not in card.text
        urls = every("url", card.result)
        assert {f"{site.gateway.url}/rpc", f"{site.gateway.url}/rest"} <= set(urls)
        assert [url for url in urls if not url.startswith(site.gateway.url)] == []
        assert every("iconUrl", card.result) == ["https://icons.example/echo.png"]


def test_a_forbidden_operation_is_refused_in_every_spelling(
    stack: ExitStack, tmp_path: Path, shared: Path, agent: Agent
) -> None:
    site = Site(stack, tmp_path, shared, agent)
    task, _ = site.owner(PLAIN).start("ask")
    forbidden: dict[str, Callable[[Caller], list[Answer]]] = {
        "cancel_task": lambda caller: [caller.call("cancel", task)],
        "get_extended_card": lambda caller: [caller.call("extended_card")],
        "create_push_config": lambda caller: [
            caller.call("create_push", task),
            caller.send("this", push=HOOK),
        ],
        "send_message": lambda caller: [caller.send("this"), caller.send("this", "stream")],
    }
    for action, attempt in forbidden.items():
        site.gateway.add_policy(f'forbid (principal, action == A2a::Action::"{action}", resource);')
        for caller in map(site.owner, SPELLINGS):
            before = agent.calls()
            reasons = {answer.refusal["reason"] for answer in attempt(caller)}
            assert (reasons, agent.calls()) == ({"DENIED"}, before), (action, caller.spelling)
            assert states(caller.call("get", task).result) == ["input-required"]


@in_each_spelling
def test_text_and_data_are_scrubbed_only_on_a_route_that_asks_for_it(
    site: Site, scrubbing: Site, spelling: Spelling
) -> None:
    text = f"Write to {EMAIL} today"
    assert every("text", site.owner(spelling).send(text).result) == [f"echo: {text}"]

    owner, before = scrubbing.owner(spelling), len(site.agent.calls())
    for send in ("send", "stream"):
        assert every("text", owner.send(text, send).result) == ["echo: Write to [EMAIL_1] today"]
    assert owner.send({"to": [EMAIL]}, metadata={"from": EMAIL}).result
    task, context = owner.start("ask")
    assert every("url", owner.call("create_push", task).result) == [HOOK]
    assert owner.start(text, taskId=task, contextId=context) == (task, context)
    assert "quennell" not in json.dumps(site.agent.calls()[before:])


def test_a_version_must_be_known_and_fit_the_method(site: Site) -> None:
    task, _ = site.owner(PLAIN).start("done")
    before = site.agent.calls()
    old_method = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": task}}
    answers = [
        site.owner(Spelling("2.0", is_rest=False)).call("get", task),
        site.owner(Spelling("2.0", is_rest=True)).call("get", task),
        site.owner(PLAIN).http("POST", "/rpc", old_method),
        site.owner(PLAIN).http("GET", f"/rest/v1/tasks/{task}"),
    ]
    assert {answer.refusal["reason"] for answer in answers} == {"VERSION_NOT_SUPPORTED"}
    assert site.agent.calls() == before


def test_a_file_on_the_agents_own_host_passes_only_if_the_route_allows_it(
    stack: ExitStack, tmp_path: Path, shared: Path, agent: Agent
) -> None:
    site, url = Site(stack, tmp_path, shared, agent), agent.url.replace("http", "https")

    def send_in_each_form() -> Iterator[Answer]:
        message = {"messageId": str(uuid4()), "role": "ROLE_USER"}
        for version, prefix, parts in (
            ("1.0", "", {"parts": [{"url": url}]}),
            ("0.3", "/v1", {"content": [{"file": {"fileWithUri": url}}]}),
            ("0.3", "/v1", {"content": [{"file": {"file_with_uri": url}}]}),
        ):
            caller = site.owner(Spelling(version, is_rest=True))
            yield caller.http("POST", f"/rest{prefix}/message:send", {"message": message | parts})

    before = agent.calls()
    assert all(answer.refusal for answer in send_in_each_form())
    assert agent.calls() == before
    site.gateway.configure('settings.file_urls = "any"', "routes.a2a")
    assert all(answer.result for answer in send_in_each_form())
