"""One proxy, set up with `init` and `route add`, before servers of every protocol at once."""

import json
import secrets
import ssl
from contextlib import ExitStack
from pathlib import Path

from amp.agent import Agent as AmpAgent
from amp.signer import message
from amp.site import MESSAGE_PATH, code_of, send_message
from drivers.a2a import Agent as A2aAgent
from drivers.ammp import AmmpServer
from drivers.clients import Object
from drivers.servers import PythonServer
from gateway import secret_file, share_plugins
from harness import profile, read_secret, run, serve
from samp.agent import Agent, AgentClient
from samp.manager import Manager, ManagerServer
from samp.transport import HttpLink
from wire import DENIED, Answer, Caller

EMAIL = "orla.quennell@mailbox.example"


def test_one_proxy_serves_them_all(
    stack: ExitStack, tmp_path: Path, shared: Path, python_server: PythonServer, ammp: AmmpServer
) -> None:
    manager, amp = stack.enter_context(ManagerServer(secret=None)), AmpAgent(stack)
    a2a, tools_key = A2aAgent(stack, tmp_path / "a2a", "1"), secrets.token_hex(16)
    home = tmp_path / "proxy"
    config = home / "hornwork.toml"

    flags = ["--protocol", "samp", "--fleet", "--upstream", manager.url]
    flags += ["--endpoint", "http://127.0.0.1:*"]
    flags += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    fleet = json.loads(run("init", home, *flags, "--json"))
    share_plugins(home, shared)
    manager.secret, ca_file = read_secret(fleet["upstream_secret_file"]), Path(fleet["ca_file"])
    agent_secret = secrets.token_hex(32)
    agent = stack.enter_context(Agent(profile(), agent_secret.encode()))
    secret_file(Path(fleet["secrets_dir"]) / f"{agent.agent_id}.agent", agent_secret)

    def add(name: str, protocol: str, url: str, key: str) -> str:
        key_file = secret_file(tmp_path / f"{name}.key", key)
        flags = ["--protocol", protocol, "--upstream", url, "--upstream-token-file", str(key_file)]
        added = json.loads(run("route", "add", name, *flags, "--config", config, "--json"))
        return read_secret(added["token_file"]).decode()

    tokens = {
        "tools": add("tools", "mcp", python_server.url, tools_key),
        "helper": add("helper", "a2a", a2a.url, a2a.token),
        "tides": add("tides", "amp", amp.url, secrets.token_hex(16)),
        "mentor": add("mentor", "ammp", ammp.url, ammp.key),
    }
    origin, tls = stack.enter_context(serve(config)), ssl.create_default_context(cafile=ca_file)

    def link(url: str) -> HttpLink:
        opened = HttpLink(url, ca_file)
        stack.callback(opened.close)
        return opened

    def caller(route: str, path: str = "", key_of: str = "") -> Caller:
        return Caller(stack, f"{origin}/{route}{path}", tokens[key_of or route], tls)

    def post(sender: Caller, body: Object) -> Answer:
        return sender.send("POST", json.dumps(body), {"A2A-Version": "1.0"})

    assert AgentClient(link(f"{origin}/samp"), agent).discover().payload["state"] == "trusted"
    enrolled = manager.registry[agent.agent_id]
    assert enrolled.endpoint.startswith(f"{origin}/samp/")
    managing = Manager(link(enrolled.endpoint), agent.agent_id, manager.secret)
    assert managing.query("system.status").code is None

    before = len(python_server.requests())
    assert EMAIL in caller("tools").connect().call("echo", message=EMAIL).text
    shown = {seen["headers"]["authorization"] for seen in python_server.requests()[before:]}
    assert shown == {f"Bearer {tools_key}"}

    # Only this route scrubs. The server echoes the question that it got.
    asked = (
        caller("mentor").connect().call("AskMentor", question=f"Tell {EMAIL}?", mentor="example")
    )
    assert asked.outcome["question"].startswith("Tell ")
    assert EMAIL not in asked.text

    card = caller("helper", "/.well-known/agent-card.json").send("GET").message
    url = next(i["url"] for i in card["supportedInterfaces"] if i["protocolBinding"] == "JSONRPC")
    assert url.startswith(f"{origin}/helper")
    endpoint = url.removeprefix(f"{origin}/helper")
    task = post(caller("helper", endpoint), send_message({"text": "Hello."})).result["task"]
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"

    assert post(caller("tides", MESSAGE_PATH), message("me", "delegate")).message["status"] == "ok"

    # Each route's key is of no use on the others.
    def traffic() -> tuple[int, ...]:
        return len(python_server.requests()), len(a2a.calls()), len(amp.received)

    quiet = traffic()
    for other in tokens:
        for route in {"tools", "mentor"} - {other}:
            assert caller(route, key_of=other).initialize().error["code"] == DENIED
        if other != "helper":
            refused = post(caller("helper", endpoint, other), send_message({"text": "Hello."}))
            assert refused.error["code"] == DENIED
        if other != "tides":
            refused = post(caller("tides", MESSAGE_PATH, other), message("me"))
            assert code_of(refused) == "trust_insufficient"
    assert traffic() == quiet
