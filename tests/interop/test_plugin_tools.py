"""The sandbox and `hornwork plugin`, as an author meets them in a new Rust project."""

import hashlib
import json
import re
import select
import socket
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from drivers.process import SUITE
from drivers.project import Project, Workshop
from harness import profile
from samp.agent import Agent
from samp.pdu import Object

PREFIX = 'prefix = "CHG-"'
SECRET = "a-secret-that-the-plugin-saw"


@pytest.fixture(scope="module")
def built_ticket(workshop: Workshop, tmp_path_factory: pytest.TempPathFactory) -> Project:
    project = workshop.new(tmp_path_factory.mktemp("built") / "plain")
    project.vet()
    # The copies share what this compiles.
    project.say("plugin run -", project.mint("CHG-1"))
    return project


@pytest.fixture(scope="module")
def built_probe(workshop: Workshop, tmp_path_factory: pytest.TempPathFactory) -> Project:
    project = workshop.new(tmp_path_factory.mktemp("built") / "probe")
    project.overlay(SUITE / "probe", "src")
    project.edit(PREFIX, "")
    project.run("./build.sh")
    project.say("plugin run -", project.mint([]))
    return project


@pytest.fixture(scope="module")
def built_hook(workshop: Workshop, tmp_path_factory: pytest.TempPathFactory) -> Project:
    project = workshop.new(tmp_path_factory.mktemp("built") / "bell", "--kind", "protocol")
    project.vet()
    return project


@pytest.fixture
def agent(stack: ExitStack) -> Agent:
    return stack.enter_context(Agent(profile() | {"agent_id": "agent"}, secret=None))


@pytest.fixture
def ticket(built_ticket: Project, agent: Agent, tmp_path: Path) -> Project:
    """The validator as it comes, in front of `agent`."""
    project = built_ticket.copy(tmp_path)
    project.forward_to(agent.url)
    return project


@pytest.fixture
def probe(built_probe: Project, agent: Agent, tmp_path: Path) -> Project:
    """The validator in probe/, in front of `agent`."""
    project = built_probe.copy(tmp_path)
    project.forward_to(agent.url)
    return project


def validation(report: Object) -> Object:
    calls: list[Object] = report["calls"]
    [call] = (call for call in calls if call["function"] == "validate")
    return call


def send(project: Project, ticket: object, status: int = 200) -> None:
    printed = project.report("samp send pdu -", project.mint(ticket), int(status != 200))
    assert printed["status"] == status, printed


def files(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_environment_and_sockets_give_nothing(
    probe: Project, agent: Agent, stack: ExitStack
) -> None:
    tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    bait, written = probe.folder / "bait.txt", probe.folder / "written.txt"
    bait.write_text(SECRET, "utf-8")
    probe = Project(probe.folder, probe.env | {"BAIT": SECRET})
    errands = [
        {"read": str(bait)},
        {"read": bait.name},
        {"write": str(written)},
        {"list": "."},
        {"variable": "BAIT"},
        {"connect": f"127.0.0.1:{tcp.getsockname()[1]}"},
        {"datagram": f"127.0.0.1:{udp.getsockname()[1]}"},
        {"listen": "127.0.0.1:0"},
    ]
    call = validation(probe.report("plugin run -", probe.mint(errands)))
    assert call["answer"]["findings"] == {"ticket": []}
    assert [line.split(":")[0] for line in call["log"]] == ["failed"] * len(errands)
    with probe.serve():
        # The probe denies if it gets anything.
        send(probe, errands)
    assert agent.exec_runs == 1
    assert not written.exists()
    assert select.select([tcp, udp], [], [], 0)[0] == []


def test_a_global_is_gone_on_the_next_call(probe: Project, agent: Agent) -> None:
    with probe.serve():
        # Within one call the probe does find it again, and denies.
        send(probe, [{"keep": SECRET}] * 2, 403)
        for _ in range(8):
            send(probe, [{"keep": SECRET}])
    assert agent.exec_runs == 8


def test_sleeping_is_refused(probe: Project) -> None:
    report = probe.report("plugin run -", probe.mint(["sleep"]), exit_code=1)
    assert re.search(r"wasi:clocks.*does not grant", validation(report)["fault"])
    assert report["record"]["cause"] == "plugin_fault"


def test_a_panic_shows_its_message_and_a_backtrace(probe: Project) -> None:
    printed = probe.say("plugin run -", probe.mint([{"panic": "out of tea"}]), exit_code=1)
    assert re.search(r"log +.*panicked at src/lib.rs:\d+.*\n +log +out of tea\n", printed), printed
    assert re.search(r"(?s)\n +in +probe::give_up\n.* in +\S*validate", printed), printed
    assert re.search(r"cause +plugin_fault", printed)


def test_only_the_author_sees_log_lines(probe: Project) -> None:
    report = probe.report("plugin run -", probe.mint([{"log": SECRET}]))
    assert validation(report)["log"] == [f"out {SECRET}", f"err {SECRET}"]
    with probe.serve():
        send(probe, [{"log": SECRET}])
        send(probe, [{"panic": SECRET}], 500)
    written = files(probe.folder)
    assert b"probe" in written[probe.folder / "serve.log"]
    assert any(b"plugin_fault" in content for content in written.values())
    assert [path for path, content in written.items() if SECRET.encode() in content] == []


@pytest.mark.parametrize(
    ("minutes", "cause"), [(-60, "evidence_premature"), (2, None), (60, "evidence_expired")]
)
def test_at_sets_every_clock(probe: Project, minutes: int, cause: str | None) -> None:
    at = datetime.now(UTC).replace(microsecond=0) + timedelta(minutes=minutes)
    command = f"plugin run - --at {at.isoformat()}"
    report = probe.report(command, probe.mint(["clock"]), exit_code=int(cause is not None))
    assert report["record"].get("cause") == cause
    assert validation(report)["log"] == ["{0} {0}".format(int(at.timestamp()) * 1000)]


def test_a_trial_stores_and_forwards_nothing(ticket: Project, agent: Agent) -> None:
    request, before = ticket.mint("CHG-1"), files(ticket.folder)
    for command in ("plugin run -", "plugin run -", "plugin bench - --calls 2"):
        assert ticket.report(command, request)["record"]["verdict"] == "allowed"
    assert files(ticket.folder) == before
    assert agent.received == []
    with ticket.serve():
        # Neither its id nor its nonce has been spent.
        ticket.say("samp send pdu -", request)
    assert agent.exec_runs == 1


@pytest.mark.parametrize(
    ("mistake", "lines_down", "message"),
    [
        ("prefix = 7", 0, "expected a string"),
        (f"{PREFIX}\nprefx = 1", 1, "unknown field `prefx`"),
        ("", -1, "missing field `prefix`"),
    ],
)
def test_bad_settings_stop_the_load(
    ticket: Project, mistake: str, lines_down: int, message: str
) -> None:
    line = ticket.edit(PREFIX, mistake) + lines_down
    complaint = ticket.run("hornwork", "check", exit_code=1).stderr
    assert message in complaint
    assert re.search(rf"hornwork\.toml:{line}\b", complaint), complaint


def test_settings_alone_take_effect_on_reload(ticket: Project, agent: Agent) -> None:
    with ticket.serve():
        send(ticket, "CHG-1")
        send(ticket, "BUG-1", 403)
        ticket.edit(PREFIX, 'prefix = "BUG-"')
        ticket.say("reload")
        send(ticket, "CHG-1", 403)
        send(ticket, "BUG-1")
        ticket.edit('prefix = "BUG-"', "prefix = 7")
        ticket.say("reload", exit_code=1)
        send(ticket, "BUG-1")
    assert agent.exec_runs == 3


def test_bench_shows_each_call_beside_its_limits(ticket: Project) -> None:
    request = ticket.mint("CHG-1")
    call = validation(ticket.report("plugin bench - --calls 7", request))
    assert (call["plugin"], call["calls"], call["fault"]) == ("plain", 7, None)
    assert 0 < call["median_us"] <= call["p99_us"] <= call["max_us"]
    assert call["time_limit_us"] == 250_000
    assert 0 < call["memory"] < call["memory_limit"] == 32 << 20
    table = ticket.say("plugin bench - --calls 7", request)
    assert re.search(r"\nplain +validate .* 250\.0ms .* 32\.0 MiB\n", table), table


def test_bench_fails_on_a_fault(probe: Project) -> None:
    report = probe.report("plugin bench - --calls 2", probe.mint(["sleep"]), exit_code=1)
    assert validation(report)["fault"]


def test_inspect_a_validator(ticket: Project) -> None:
    digest = hashlib.sha256((ticket.folder / "plugin.wasm").read_bytes()).hexdigest()
    expected = {
        "name": "plain",
        "world": "validator",
        "contract": "0.1.0",
        "sha256": digest,
        "has_signature": True,
        "formats": ["plain"],
        "findings": {"ticket": "text"},
    }
    report = ticket.report("plugin inspect plugin.wasm")
    assert {name: report[name] for name in expected} == expected
    assert "hornwork:plugin/host@0.1.0" in report["imports"]
    assert re.search(rf"\nsha256 +{digest}\n", ticket.say("plugin inspect plugin.wasm"))


def test_inspect_a_protocol(built_hook: Project) -> None:
    report = built_hook.report("plugin inspect plugin.wasm")
    assert (report["name"], report["world"]) == ("bell", "protocol")
    assert "action deliver" in report["schema"]
    assert "hornwork:plugin/host@0.1.0" not in report["imports"]


def test_run_shows_a_protocols_facts(built_hook: Project) -> None:
    message = {"id": "evt-1", "agent": "agent", "event": "rolled_back"}
    report = built_hook.report("plugin run -", json.dumps(message), exit_code=1)
    facts = {"event": "rolled_back"}
    assert report["calls"][0]["answer"] == {"action": "Hook::deliver", "facts": facts}
    assert report["record"]["verdict"] == "refused"
