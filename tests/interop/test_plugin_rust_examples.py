"""The Rust examples, each laid over a new project as its README says."""

import hashlib
import hmac
import json
import ssl
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.client import HTTPSConnection
from pathlib import Path

import pytest
import rfc8785

from drivers.project import CHECKOUT, Project, Workshop
from harness import PATIENCE_SECONDS, read_secret
from samp.pdu import Object
from samp.transport import Listener, Received

EXAMPLES = CHECKOUT / "examples"


def build(project: Project, example: str, settings: str, *more: str) -> Project:
    source = EXAMPLES / example
    project.overlay(source, "src", "policies", *more)
    project.edit(settings, (source / "settings.toml").read_text("utf-8"))
    project.run("rustfmt", "--edition", "2024", "--check", source / "src" / "lib.rs")
    project.vet()
    return project


@pytest.fixture(scope="module")
def change_ticket(workshop: Workshop, tmp_path_factory: pytest.TempPathFactory) -> Project:
    project = workshop.new(tmp_path_factory.mktemp("built") / "change-ticket")
    return build(project, "change-ticket-rust", 'prefix = "CHG-"')


@pytest.fixture(scope="module")
def webhook(workshop: Workshop, tmp_path_factory: pytest.TempPathFactory) -> Project:
    project = workshop.new(tmp_path_factory.mktemp("built") / "webhook", "--kind", "protocol")
    settings = 'settings = { events = ["deployed", "rolled_back"] }'
    build(project, "webhook-rust", settings, "message.json").say("plugin run message.json")
    return project


def ticket(opens: datetime, *approvers: str) -> Object:
    return {
        "id": "CHG-7",
        "requested_by": "ana",
        "approved_by": approvers,
        "commands": ["session_reset"],
        "opens": opens.isoformat(),
        "closes": (opens + timedelta(minutes=1)).isoformat(),
    }


@pytest.mark.parametrize(
    ("seconds", "approver", "objection"),
    [
        (-1, "cy", "outside the window"),
        (0, "cy", None),
        (60, "cy", "outside the window"),
        (0, "ana", "too few approvers"),
    ],
)
def test_a_ticket_counts_in_its_window(
    change_ticket: Project, seconds: int, approver: str, objection: str | None
) -> None:
    opens = datetime(2030, 1, 1, 2, tzinfo=UTC)
    request = change_ticket.mint(ticket(opens, "bo", approver), "--at", opens.isoformat())
    command = f"plugin run - --at {(opens + timedelta(seconds=seconds)).isoformat()}"
    report = change_ticket.report(command, request, exit_code=int(objection is not None))
    assert report["record"].get("cause") == (objection and "evidence_denies")
    assert report["calls"][1]["log"] == ([f"CHG-7: {objection}"] if objection else [])


def test_a_ticket_cannot_be_altered(change_ticket: Project) -> None:
    request = change_ticket.mint(ticket(datetime.now(UTC), "bo", "ana"))
    report = change_ticket.report("plugin run -", request.replace('"bo"', '"bo","cy"'), exit_code=1)
    assert report["record"]["cause"] == "evidence_unverified"


def test_a_critical_agent_needs_a_named_approver(change_ticket: Project, tmp_path: Path) -> None:
    project, now = change_ticket.copy(tmp_path), datetime.now(UTC)
    project.edit("[agents.agent]", '[agents.agent]\nlabels = ["critical"]')
    command = f"plugin run - --at {now.isoformat()}"
    project.say(command, project.mint(ticket(now, "bo", "security")))
    report = project.report(command, project.mint(ticket(now, "bo", "cy")), exit_code=1)
    assert report["record"]["rules"] == ["critical-agents-need-security"]


class Pipeline:
    """A sender that shares no code with the proxy, and the agent that it calls."""

    def __init__(self, stack: ExitStack, project: Project) -> None:
        self.project = project
        self.delivered: list[Object] = []
        agent = Listener(self._receive, None)
        agent.start()
        stack.callback(agent.stop)
        project.forward_to(agent.url)
        url = stack.enter_context(project.serve())
        trust = ssl.create_default_context(cafile=project.folder / "tls" / "ca.pem")
        self._proxy = HTTPSConnection(
            url.removeprefix("https://"), timeout=PATIENCE_SECONDS, context=trust
        )
        stack.callback(self._proxy.close)

    def _receive(self, received: Received) -> tuple[int, bytes]:
        self.delivered.append(json.loads(received.body))
        return 202, b""

    def sign(self, event: str, age: timedelta = timedelta(), **data: object) -> Object:
        usual = {"environment": "staging", "service": "billing", "version": "1.2.3"}
        message: Object = {
            "id": str(uuid.uuid4()),
            "agent": "agent",
            "event": event,
            "data": usual | {"tests_passed": True} | data,
            "key_id": "sender-1",
            "sent_at": f"{datetime.now(UTC) - age:%Y-%m-%dT%H:%M:%SZ}",
        }
        secret = read_secret(str(self.project.folder / "secrets" / "sender-1.secret"))
        tag = hmac.new(secret, rfc8785.dumps(message), hashlib.sha256)
        return message | {"signature": tag.hexdigest()}

    def post(self, message: Object, status: int) -> Object:
        headers = {"Content-Type": "application/json"}
        self._proxy.request("POST", "/webhook", json.dumps(message), headers)
        reply = self._proxy.getresponse()
        body = reply.read()
        assert reply.status == status, body
        answer: Object = json.loads(body or b"{}")
        return answer


@pytest.fixture
def pipeline(stack: ExitStack, webhook: Project, tmp_path: Path) -> Pipeline:
    return Pipeline(stack, webhook.copy(tmp_path))


def test_only_a_signed_fresh_and_permitted_event_is_delivered(pipeline: Pipeline) -> None:
    good = pipeline.sign("deploy")
    pipeline.post(good | {"event": "rollback"}, 401)
    pipeline.post(pipeline.sign("deploy", age=timedelta(days=1)), 401)
    pipeline.post(pipeline.sign("deploy", environment="moon"), 400)
    pipeline.post(pipeline.sign("deploy", tests_passed=False), 403)
    pipeline.post(good, 202)
    # An exact retry gets the first answer, and is not delivered again.
    pipeline.post(good, 202)
    assert [(seen["id"], seen["data"]) for seen in pipeline.delivered] == [
        (good["id"], good["data"])
    ]


def test_deploys_are_limited_and_rollbacks_are_not(pipeline: Pipeline) -> None:
    for status in (202, 202, 202, 429):
        pipeline.post(pipeline.sign("deploy"), status)
    pipeline.post(pipeline.sign("rollback"), 202)
    assert [seen["event"] for seen in pipeline.delivered] == ["deploy"] * 3 + ["rollback"]


def test_an_approval_admits_one_deploy_of_one_version(pipeline: Pipeline) -> None:
    def deploy(version: str, status: int) -> Object:
        message = pipeline.sign("deploy", environment="production", version=version)
        return pipeline.post(message, status)

    approval = deploy("2.0.0", 403)["approval"]
    assert "2.0.0" in pipeline.project.say(f"approval grant {approval} --yes")
    deploy("6.6.6", 403)
    deploy("2.0.0", 202)
    deploy("2.0.0", 403)
    assert [seen["data"]["version"] for seen in pipeline.delivered] == ["2.0.0"]
