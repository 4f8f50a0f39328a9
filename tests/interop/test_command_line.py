"""The binary's own manager, and the audit log that traffic leaves."""

from harness import RESET, Deployment
from samp import pdu

EXEC = ("exec", "session_reset", "session_id=sess-001")


def test_send_query(starter: Deployment) -> None:
    printed = starter.report("samp send", "query", "system.status", "system.uptime")
    assert (printed["status"], printed["verified"]) == (200, True)
    reply = printed["reply"]
    assert reply["payload"]["values"] == {"system.status": "operational", "system.uptime": 3600}
    # A tag under the manager's secret shows that it went through the proxy.
    assert pdu.verify(reply, starter.secret)
    [seen] = starter.agent.received
    assert seen.pdu["request_id"] == reply["request_id"]


def test_send_exec(writable: Deployment) -> None:
    printed = writable.report("samp send", *EXEC)
    assert printed["reply"]["payload"]["result"] == "success"
    [seen] = writable.agent.received
    assert seen.pdu["payload"] == RESET


def test_send_reports_a_refusal(starter: Deployment) -> None:
    printed = starter.report("samp send", *EXEC, exit_code=1)
    assert (printed["status"], printed["verified"]) == (403, True)
    assert printed["reply"]["payload"]["error"]["code"] == "policy_denied"
    assert starter.agent.received == []


def test_the_audit_log_verifies_after_mixed_traffic(writable: Deployment) -> None:
    before = writable.report("audit verify")["records"]
    manager = writable.manager
    assert manager.query("system.status").status == 200
    assert manager.exec("restart", {}).status == 403
    assert manager.config({"system.log_level": "d\u00e9bug\n\U0001f600"}).status == 200
    assert manager.call("exec", RESET).status == 200
    # Section 12.2 asks for a record of every CONFIG and EXEC.
    assert writable.report("audit verify")["records"] >= before + 3
