"""The official A2A clients against the official servers, knowing only the proxy's address."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from drivers.a2a import Agent, Client, SdkError, every, states
from drivers.a2a_wire import HOOK, STRANGE_HOOK, Site, Spelling
from drivers.clients import Object

GREETING = "Grüße, 世界"


@dataclass(frozen=True)
class Pairing:
    client: str
    server: str
    version: str
    binding: str

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.version, is_rest=self.binding != "JSONRPC")

    def __str__(self) -> str:
        return f"{self.client}-server{self.server}-{self.version}-{self.binding}"


PAIRINGS = [
    Pairing(client, server, version, binding)
    for server, version in (("1", "1.0"), ("1", "0.3"), ("0", "0.3"))
    for client in ("python1", "javascript", "python0")
    for binding in ("JSONRPC", "HTTP+JSON")
    if (client, version) != ("python0", "1.0")
]


@dataclass(frozen=True)
class Session:
    pairing: Pairing
    site: Site
    client: Client

    def connect(self, token: str | None = None, tamper: tuple[str, str] | None = None) -> Object:
        (card,) = self.client.do(
            "connect",
            url=self.site.gateway.url,
            token=token or self.site.gateway.token,
            binding=self.pairing.binding,
            version=self.pairing.version,
            tamper=tamper,
        )
        return card

    def start(self, text: str, **details: object) -> str:
        (task,) = every("id", self.client.do("send", text=text, **details))
        return str(task)


Sessions = Callable[[Pairing], Session]


@pytest.fixture(scope="module")
def sessions(tmp_path_factory: pytest.TempPathFactory, shared: Path) -> Iterator[Sessions]:
    """Starts each agent, proxy and client once, when it is first needed."""
    with ExitStack() as stack:

        @cache
        def site(server: str) -> Site:
            directory = tmp_path_factory.mktemp("a2a")
            return Site(stack, directory, shared, Agent(stack, directory, server))

        @cache
        def client(name: str, server: str) -> Client:
            return Client(stack, name, site(server).gateway.ca_file)

        yield lambda one: Session(one, site(one.server), client(one.client, one.server))


@pytest.fixture(params=PAIRINGS, ids=str)
def session(request: pytest.FixtureRequest, sessions: Sessions) -> Iterator[Session]:
    """Connected. Afterwards the agent must have heard only the proxy, in the chosen spelling."""
    made = sessions(request.param)
    agent, pairing = made.site.agent, made.pairing
    before = len(agent.calls())
    made.connect()
    yield made
    assert {one["headers"].get("authorization") for one in agent.requests()} == {
        f"Bearer {agent.token}"
    }
    for call in agent.calls()[before:]:
        assert Spelling.of(call) == pairing.spelling


def test_a_message_is_sent_streamed_and_continued(session: Session) -> None:
    client = session.client
    sent = client.do("send", text=GREETING)
    for task in (sent, client.do("get", task=every("id", sent)[0])):
        assert (states(task), every("text", task)) == (["completed"], [f"echo: {GREETING}"])

    streamed = client.do("stream", text=GREETING)
    assert states(streamed) == ["submitted", "working", "completed"]
    assert every("text", streamed) == [f"echo: {GREETING}"]

    asked = client.do("stream", text="ask")
    assert states(asked)[-1] == "input-required"
    task, context = every("id", asked)[0], every("contextId", asked)[0]
    answered = client.do("send", text="this", task=task, context=context)
    assert (every("id", answered), every("text", answered)) == ([task], ["echo: this"])


def test_a_running_task_is_cancelled(session: Session) -> None:
    task = session.start("wait", at_once=True)
    assert states(session.client.do("cancel", task=task)) == ["canceled"]


@pytest.mark.parametrize("step", ["stream", "subscribe"])
def test_events_arrive_while_the_task_runs_and_up_to_its_end(session: Session, step: str) -> None:
    details = (
        {"text": "wait"} if step == "stream" else {"task": session.start("wait", at_once=True)}
    )
    events = session.client.begin(step, **details)
    assert any(states(event) == ["working"] for event in events)
    session.site.owner(session.pairing.spelling).start("release")
    assert states(list(events))[-1] == "completed"


def test_push_configurations_are_kept_only_for_listed_urls(session: Session) -> None:
    client, pairing, agent = session.client, session.pairing, session.site.agent
    session.start("done", url=HOOK)
    assert HOOK in agent.calls()[-1]["body"]

    task, is_old_rest = session.start("ask"), pairing.spelling == Spelling("0.3", is_rest=True)
    if is_old_rest and pairing.client == "javascript":
        # It sends the configuration bare, and the Python servers want it inside a request.
        with pytest.raises(SdkError):
            client.do("create_push", task=task, config="c", url=HOOK)
        assert task in agent.calls()[-1]["target"]
        assert session.site.owner(pairing.spelling).call("create_push", task).result
    else:
        assert every("url", client.do("create_push", task=task, config="c", url=HOOK)) == [HOOK]
    assert every("url", client.do("get_push", task=task, config="c")) == [HOOK]
    # Otherwise the client or the server lacks these.
    if pairing.client != "python0" and not is_old_rest:
        assert every("url", client.do("list_push", task=task)) == [HOOK]
        client.do("delete_push", task=task, config="c")
        assert every("url", client.do("list_push", task=task)) == []

    before = session.site.agent.calls()
    for step in ("create_push", "send", "stream"):
        with pytest.raises(SdkError):
            client.do(step, task=task, config="d", text="this", url=STRANGE_HOOK)
    assert session.site.agent.calls() == before


def test_the_extended_card_verifies_and_names_the_proxy(session: Session) -> None:
    (card,) = session.client.do("extended_card")
    assert [skill["id"] for skill in card["skills"]] == ["echo", "extra"]
    assert session.site.agent.url.removeprefix("http://") not in str(card)
    assert states(session.client.do("send", text="still there")) == ["completed"]


def test_a_card_that_was_changed_on_the_way_does_not_verify(session: Session) -> None:
    for change in (("Echo", "Ohce"), ("/a2a/r", "/a2b/r")):
        with pytest.raises(SdkError, match="No valid signature"):
            session.connect(tamper=change)
    session.connect(tamper=("extra", "other"))
    with pytest.raises(SdkError, match="No valid signature"):
        session.client.do("extended_card")


def test_the_sdk_understands_that_anothers_task_is_not_found(session: Session) -> None:
    task = session.start("for the owner")
    if session.pairing.version == "1.0":
        assert task in every("id", session.client.do("list"))
    session.connect(session.site.other_token)
    if session.pairing.version == "1.0":
        assert every("id", session.client.do("list")) == []
    for step in ("get", "cancel", "subscribe"):
        # That client reads no answer to a subscription but a stream.
        is_deaf = (session.pairing.client, step) == ("python0", "subscribe")
        with pytest.raises(SdkError, match="SSE" if is_deaf else r"TaskNotFound|-32001|404"):
            session.client.do(step, task=task)
