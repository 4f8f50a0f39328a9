"""What only a WebSocket has (section 10.2): a connection that outlives each decision."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from fleet import SOCKETS, Arrangement, Fleet, Pair
from harness import RESET, assert_refused
from samp import pdu
from samp.transport import Link, SocketLink

on_each_socket = pytest.mark.parametrize("arrangement", SOCKETS)


def close_code(link: Link) -> int | None:
    assert isinstance(link, SocketLink)
    return link.wait_closed()


@on_each_socket
def test_a_forged_frame_to_the_agent_is_refused_and_the_socket_lives(pair: Pair) -> None:
    # The agent would accept this tag, so only the proxy stands in the way.
    assert pair.agent.secret is not None
    forged = pdu.sign(pair.manager.request("exec", RESET), pair.agent.secret)
    assert_refused(pair.manager.send(forged), 401, "auth_failed", signed=False)
    pair.assert_agent_got_nothing()


@on_each_socket
def test_a_forged_frame_to_the_manager_is_refused_and_the_socket_lives(pair: Pair) -> None:
    genuine = pair.uplink.request("push", {"event": "alert", "data": {}, "category": "system"})
    forged = genuine | {"payload": genuine["payload"] | {"event": "status_change"}}
    assert_refused(pair.uplink.send(forged), 401, "auth_failed", signed=False)
    pair.assert_manager_got_nothing()


@on_each_socket
def test_revocation_closes_the_socket(
    stack: ExitStack, fleet: Fleet, pair: Pair, arrangement: Arrangement
) -> None:
    bystander = fleet.enrol(stack, arrangement)
    fleet.operate("revoke", pair.announced_id)
    codes = {
        "agent-socket": close_code(pair.uplink.link),
        "manager-socket": close_code(pair.manager.link),
    }
    assert codes[arrangement] == 1008
    assert fleet.trust(pair.announced_id) == "revoked"

    assert fleet.dial(stack, pair.agent, websocket=False).ping().status in (401, 403)
    bystander.assert_manager_got_nothing()


def test_frames_reach_a_manager_without_websocket_as_posts(
    stack: ExitStack, tmp_path: Path
) -> None:
    fleet = Fleet(stack, tmp_path, "websocket = false")
    uplink = fleet.dial(stack, fleet.new_agent(stack), websocket=True)
    assert uplink.discover().payload["state"] == "trusted"
    sent = uplink.push("alert", {"message": "by frame"})
    assert fleet.server.next_event()["payload"] == sent["payload"]
    # A frame made of the manager's 202 would be read here in place of the PING's reply.
    assert uplink.ping().payload == {"status": "operational"}
    assert [(seen.pdu["type"], seen.socket) for seen in fleet.server.received] == [
        ("discover", None),
        ("push", None),
        ("ping", None),
    ]
