"""Tags, keys, replays and TLS."""

import ssl
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import RESET, STATUS, Deployment, Upstream, assert_refused
from samp import pdu
from samp.pdu import Object
from samp.transport import HttpLink


def assert_managers_credentials_withheld(deployment: Deployment, request: Object) -> None:
    [seen] = deployment.agent.received
    assert seen.pdu.get("key_id") != deployment.key_id
    assert deployment.key_id not in [value for _, value in seen.headers]
    everything = repr(seen.headers).encode() + seen.body
    assert request["auth_tag"].encode() not in everything
    assert deployment.secret not in everything


@pytest.mark.parametrize("upstream", ["given", "generated"])
def test_the_agent_sees_only_the_upstream_tag(
    stack: ExitStack, tmp_path: Path, upstream: Upstream
) -> None:
    deployment = Deployment(stack, tmp_path, upstream=upstream)
    request = deployment.manager.request("query", STATUS)
    assert deployment.manager.send(request).status == 200
    [seen] = deployment.agent.received
    assert deployment.agent.secret is not None
    assert pdu.verify(seen.pdu, deployment.agent.secret)
    assert not pdu.verify(seen.pdu, deployment.secret)
    assert_managers_credentials_withheld(deployment, request)


def test_the_proxy_signs_for_an_agent_that_cannot(stack: ExitStack, tmp_path: Path) -> None:
    deployment = Deployment(stack, tmp_path, upstream="unsigned")
    assert deployment.setup["upstream_secret_file"] is None
    request = deployment.manager.request("query", STATUS)
    reply = deployment.manager.send(request)
    assert (reply.status, reply.signed) == (200, True)
    assert "auth_tag" not in deployment.agent.received[0].pdu
    assert_managers_credentials_withheld(deployment, request)


def test_an_unsigned_reply_from_a_signing_agent_is_not_passed_on(starter: Deployment) -> None:
    starter.agent.secret = None
    reply = starter.manager.query("system.status")
    assert len(starter.agent.received) == 1
    assert reply.status >= 500
    assert reply.signed
    assert "values" not in reply.payload


def test_key_id_is_optional(starter: Deployment) -> None:
    starter.manager.key_id = None
    reply = starter.manager.query("system.status")
    assert reply.payload["values"] == {"system.status": "operational"}


def test_an_unknown_key_id_does_not_fall_back(starter: Deployment) -> None:
    starter.manager.key_id = "no-such-key"
    assert_refused(starter.manager.query("system.status"), 401, "auth_failed", signed=False)
    assert starter.agent.received == []


@pytest.mark.parametrize("with_key_id", [True, False])
def test_only_the_managers_secret_is_accepted(starter: Deployment, with_key_id: bool) -> None:
    starter.manager.key_id = starter.key_id if with_key_id else None
    for secret in (b"some other secret", starter.agent.secret, None):
        starter.manager.secret = secret
        assert_refused(starter.manager.query("system.status"), 401, "auth_failed", signed=False)
    assert starter.agent.received == []


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"payload": {"fields": ["system.uptime"]}}, id="payload"),
        pytest.param({"request_id": str(uuid.UUID(int=1, version=4))}, id="request_id"),
        pytest.param({"x_added": 1}, id="added-field"),
        pytest.param({"x_note": "e\u0301"}, id="unicode-normalisation"),
        pytest.param({"auth_tag": "z" * 64}, id="tag-not-hex"),
    ],
)
def test_a_change_after_signing_is_refused(starter: Deployment, change: Object) -> None:
    request = starter.manager.request("query", STATUS, x_note="\u00e9")
    assert_refused(starter.manager.send(request | change), 401, "auth_failed", signed=False)
    assert starter.agent.received == []
    # The refused copy must not have used up the request id.
    assert starter.manager.send(request).status == 200


@pytest.mark.parametrize("offset_seconds", [-3600, 3600])
def test_a_timestamp_outside_the_window_is_refused(
    starter: Deployment, offset_seconds: int
) -> None:
    request = starter.manager.request("query", STATUS, timestamp=pdu.timestamp(offset_seconds))
    reply = starter.manager.send(request)
    assert (reply.status, reply.code) == (409, "replay_detected")
    assert starter.agent.received == []


def test_a_retry_gets_the_same_reply_from_one_run(writable: Deployment) -> None:
    request = writable.manager.request("exec", RESET)
    first = writable.manager.send(request)
    assert first.status == 200
    assert writable.manager.send(request) == first
    # The digest is over the canonical form, and the cache is not the connection's.
    assert writable.connect().send(dict(reversed(request.items()))) == first
    assert (writable.agent.exec_runs, len(writable.agent.received)) == (1, 1)


def test_a_request_id_cannot_be_reused_for_other_content(writable: Deployment) -> None:
    request = writable.manager.request("exec", RESET)
    assert writable.manager.send(request).status == 200
    writable.agent.received.clear()
    other = request | {"payload": {**RESET, "params": {"session_id": "sess-002"}}}
    reply = writable.manager.send(pdu.sign(other, writable.secret))
    assert_refused(reply, 409, "replay_detected", signed=True)
    assert writable.agent.received == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    ("version", "name"), [(ssl.TLSVersion.TLSv1_2, "TLSv1.2"), (ssl.TLSVersion.TLSv1_3, "TLSv1.3")]
)
def test_tls(starter: Deployment, version: ssl.TLSVersion, name: str, host: str) -> None:
    manager = starter.connect(version, host)
    assert manager.query("system.status").status == 200
    assert isinstance(manager.link, HttpLink)
    assert manager.link.negotiated_tls == name
