"""The flows of Appendix E.2 to E.5, and what profile and policy refuse."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import RESET, STATUS, Deployment, assert_refused, profile
from samp.pdu import Object
from samp.peer import ECHO

WRITES = [("exec", RESET), ("config", {"fields": {"system.log_level": "debug"}})]


def test_query(starter: Deployment) -> None:
    reply = starter.manager.query("system.status", "system.uptime", "model.absent")
    assert reply.payload == {
        "values": {"system.status": "operational", "system.uptime": 3600},
        "unknown": ["model.absent"],
    }
    [seen] = starter.agent.received
    assert seen.path == "/samp"
    assert [v for name, v in seen.headers if name.lower() == "content-type"] == ["application/json"]


def test_the_agents_own_error_reaches_the_manager(starter: Deployment) -> None:
    del starter.agent.values["model.primary"]
    reply = starter.manager.query("model.primary")
    assert (reply.status, reply.code, reply.signed) == (400, "unknown_field", True)
    assert len(starter.agent.received) == 1


def test_a_credential_in_a_query_reply_is_masked(starter: Deployment) -> None:
    starter.agent.values["model.api_key"] = "not for managers"
    reply = starter.manager.query("model.api_key", "model.primary")
    assert reply.payload["values"] == {"model.api_key": "[masked]", "model.primary": "small"}


def test_subscribe_then_unsubscribe(starter: Deployment) -> None:
    granted = starter.manager.subscribe("system", ["alert"], 300).payload
    assert granted["ttl_seconds"] == 300
    assert starter.agent.subscriptions == {granted["subscription_id"]}
    assert starter.manager.unsubscribe(granted["subscription_id"]).payload == {"cancelled": True}
    assert not starter.agent.subscriptions


def test_someone_elses_subscription_cannot_be_cancelled(starter: Deployment) -> None:
    starter.agent.subscriptions.add("sub-foreign")
    reply = starter.manager.unsubscribe("sub-foreign")
    assert 400 <= reply.status < 500
    assert reply.signed
    assert starter.agent.received == []


def test_config(writable: Deployment) -> None:
    reply = writable.manager.config({"system.log_level": "debug"})
    assert reply.payload == {"applied": ["system.log_level"], "rejected": []}
    assert writable.agent.values["system.log_level"] == "debug"


def test_exec(writable: Deployment) -> None:
    params = {"session_id": "sess-001"}
    reply = writable.manager.exec("session_reset", params)
    assert reply.payload == {"result": "success", "output": {"run": 1, "params": params}}
    assert writable.agent.exec_runs == 1


@pytest.mark.parametrize(("kind", "payload"), WRITES)
def test_writes_are_denied_until_policy_permits_them(
    starter: Deployment, kind: str, payload: Object
) -> None:
    assert_refused(starter.manager.call(kind, payload), 403, "policy_denied", signed=True)
    assert starter.agent.received == []
    starter.permit_writes()
    assert starter.manager.call(kind, payload).status == 200


@pytest.mark.parametrize(("kind", "payload"), WRITES)
def test_policy_cannot_permit_what_the_profile_disables(
    stack: ExitStack, tmp_path: Path, kind: str, payload: Object
) -> None:
    disabled = profile()
    disabled[f"{kind}_policy"]["enabled"] = False
    deployment = Deployment(stack, tmp_path, disabled)
    deployment.permit_writes()
    assert_refused(deployment.manager.call(kind, payload), 403, f"{kind}_disabled", signed=True)
    assert deployment.agent.received == []


def test_an_unlisted_command_is_refused(writable: Deployment) -> None:
    assert_refused(writable.manager.exec("restart", {}), 403, "exec_disabled", signed=True)
    assert writable.agent.received == []


def test_unknown_fields_survive_both_ways(starter: Deployment) -> None:
    outer, inner = {"trace": [1, None]}, {"hint": {"deep": True}}
    request = starter.manager.request("query", {**STATUS, ECHO: inner}, **{ECHO: outer})
    reply = starter.manager.send(request)
    [seen] = starter.agent.received
    assert (seen.pdu[ECHO], seen.pdu["payload"]) == (outer, request["payload"])
    assert (reply.status, reply.pdu[ECHO], reply.payload[ECHO]) == (200, outer, inner)
