"""Appendix E.1 to E.5 with both directions proxied, over HTTP and over WebSocket."""

from contextlib import ExitStack

from fleet import Arrangement, Fleet, Pair
from harness import RESET, assert_refused, profile
from samp.agent import CAPABILITIES
from samp.pdu import Object
from samp.transport import FRAME

ALERT = {"message": "the disk is nearly full"}


def assert_delivered(pair: Pair, sent: Object) -> None:
    event = pair.server.next_event()
    for name in ("request_id", "agent_id", "payload", "subscription_id", "sequence"):
        assert event.get(name) == sent.get(name)
    assert event["auth_tag"] != sent["auth_tag"]


def assert_no_such_subscription(pair: Pair, subscription_id: str) -> None:
    pair.server.forget_traffic()
    reply = pair.uplink.reply_to(pair.uplink.push("alert", ALERT, subscription_id))
    assert reply.status in (404, FRAME)
    assert reply.code is not None
    assert reply.signed
    pair.assert_manager_got_nothing()


def test_discovery(fleet: Fleet, pair: Pair) -> None:
    assert pair.discovery.payload == {"state": "trusted", "manager_version": "0.1"}
    entry = fleet.server.registry[pair.announced_id]
    assert entry.endpoint == f"{fleet.url}/agents/{pair.announced_id}"
    assert (entry.profile, entry.capabilities) == (pair.agent.profile, CAPABILITIES)
    assert fleet.trust(pair.announced_id) == "trusted"


def test_the_manager_never_sees_the_agents_address(stack: ExitStack, fleet: Fleet) -> None:
    agent = fleet.new_agent(stack)
    assert fleet.dial(stack, agent, websocket=False).discover().code is None
    [seen] = fleet.server.received
    assert agent.url not in repr((seen.headers, seen.pdu))


def test_an_agent_cannot_enrol_with_anothers_secret(stack: ExitStack, fleet: Fleet) -> None:
    uplink = fleet.dial(stack, fleet.new_agent(stack), websocket=False)
    uplink.secret = fleet.new_agent(stack).secret
    assert_refused(uplink.discover(), 401, "auth_failed", signed=False)
    assert fleet.server.received == []


def test_ping(pair: Pair, arrangement: Arrangement) -> None:
    assert pair.uplink.ping().payload == {"status": "operational"}
    [seen] = pair.server.received
    assert (seen.socket is None) == (arrangement == "http")


def test_an_assigned_id_is_used_in_both_directions(
    stack: ExitStack, fleet: Fleet, arrangement: Arrangement
) -> None:
    pair = fleet.enrol(stack, arrangement, assign=True)
    assigned = f"assigned-{pair.announced_id}"
    assert pair.discovery.payload["assigned_id"] == assigned
    assert pair.manager.query("system.uptime").payload["values"] == {"system.uptime": 3600}
    assert_delivered(pair, pair.uplink.push("alert", ALERT))
    traffic = pair.agent.received + pair.server.received
    assert [seen.pdu["agent_id"] for seen in traffic] == [assigned, assigned]


def test_query(pair: Pair, arrangement: Arrangement) -> None:
    assert pair.manager.query("system.status", "system.uptime").payload == {
        "values": {"system.status": "operational", "system.uptime": 3600},
        "unknown": [],
    }
    [seen] = pair.agent.received
    assert (seen.socket is None) == (arrangement == "http")


def test_subscription(pair: Pair) -> None:
    granted = pair.manager.subscribe("system", ["alert"], 300).payload
    subscription_id = granted["subscription_id"]
    assert (granted["ttl_seconds"], pair.agent.subscriptions) == (300, {subscription_id})
    for _ in range(2):
        assert_delivered(pair, pair.uplink.push("alert", ALERT, subscription_id))
    assert [seen.pdu["sequence"] for seen in pair.server.received] == [1, 2]
    assert pair.manager.unsubscribe(subscription_id).payload == {"cancelled": True}
    assert pair.uplink.link.replies.empty(), "an accepted PUSH was answered"
    assert_no_such_subscription(pair, subscription_id)


def test_the_first_push_may_overtake_the_subscribe_reply(pair: Pair) -> None:
    sent: list[Object] = []
    pair.agent.on_subscribe = lambda new: sent.append(pair.uplink.push("alert", ALERT, new))
    granted = pair.manager.subscribe("system", ["alert"], 300).payload
    [first] = sent
    assert pair.uplink.link.replies.empty(), pair.uplink.reply_to(first)
    assert first["subscription_id"] == granted["subscription_id"]
    assert_delivered(pair, first)


def test_a_push_for_an_unknown_subscription_is_refused(pair: Pair) -> None:
    assert_no_such_subscription(pair, "sub-unknown")


def test_a_push_for_another_agents_subscription_is_refused(
    stack: ExitStack, fleet: Fleet, pair: Pair
) -> None:
    granted = fleet.enrol(stack, "http").manager.subscribe("system", ["alert"], 300).payload
    assert_no_such_subscription(pair, granted["subscription_id"])


def test_config(pair: Pair) -> None:
    reply = pair.manager.config({"system.log_level": "debug"})
    assert reply.payload == {"applied": ["system.log_level"], "rejected": []}
    assert pair.agent.values["system.log_level"] == "debug"


def test_exec(pair: Pair) -> None:
    reply = pair.manager.call("exec", RESET)
    assert reply.payload == {"result": "success", "output": {"run": 1, "params": RESET["params"]}}


def test_exec_is_rejected_when_the_announced_profile_disables_it(
    stack: ExitStack, fleet: Fleet, arrangement: Arrangement
) -> None:
    disabled = profile()["exec_policy"] | {"enabled": False}
    pair = fleet.enrol(stack, arrangement, exec_policy=disabled)
    assert_refused(pair.manager.call("exec", RESET), 403, "exec_disabled", signed=True)
    pair.assert_agent_got_nothing()


def test_the_agents_own_rejection_reaches_the_manager(pair: Pair) -> None:
    pair.agent.profile["exec_policy"]["enabled"] = False
    reply = pair.manager.call("exec", RESET)
    assert (reply.code, reply.signed) == ("exec_disabled", True)
    assert (len(pair.agent.received), pair.agent.exec_runs) == (1, 0)


def test_quarantine_stops_exec_until_release(fleet: Fleet, pair: Pair) -> None:
    fleet.operate("quarantine", pair.announced_id)
    assert fleet.trust(pair.announced_id) == "quarantined"
    assert_refused(pair.manager.call("exec", RESET), 403, "policy_denied", signed=True)
    fleet.operate("release", pair.announced_id)
    pair.assert_agent_got_nothing()
    assert pair.manager.call("exec", RESET).payload["result"] == "success"
