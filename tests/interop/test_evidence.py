"""Runtime evidence (section 8.2.5): as the gate on EXEC, and in a PUSH (Appendix E.6)."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from fleet import Arrangement, Fleet, Pair
from harness import RESET, assert_refused
from issuers import SCHEMES, Ccs, Scheme, Signer, action_digest, freshness
from samp import pdu
from samp.pdu import Object
from samp.peer import Reply

CCS = Ccs()
SIGNERS = {scheme: Signer(scheme) for scheme in SCHEMES}
OWN = SIGNERS["ed25519-jcs"]

OTHER_ID = str(uuid.UUID(int=1, version=4))
OTHER_PARAMS = {"session_id": "sess-002"}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fleet]:
    """Takes the place of the shared fleet, with one that trusts the issuers above."""
    directory = tmp_path_factory.mktemp("evidence")
    tables = [CCS.settings(), *(signer.settings(directory) for signer in SIGNERS.values())]
    with ExitStack() as stack:
        yield Fleet(stack, directory, "\n".join(tables))


@pytest.fixture
def critical(stack: ExitStack, fleet: Fleet) -> Pair:
    return fleet.enrol(stack, "http", autonomy_class="critical-write")


def challenge(pair: Pair) -> str:
    reply = pair.manager.call("exec", RESET)
    assert_refused(reply, 403, "policy_denied", signed=True)
    return str(reply.payload["error"]["challenge_ref"])


def exec_request(pair: Pair, request_id: str, evidence: Object) -> Object:
    return pair.manager.request(
        "exec", {**RESET, "runtime_evidence": evidence}, request_id=request_id
    )


def receipt_for(pair: Pair, request_id: str, issuer: Ccs = CCS, **changes: object) -> Object:
    """A receipt for the EXEC that `exec_request` makes, but for `changes`."""
    subject: Object = {
        "agent_id": pair.agent.agent_id,
        "tool": RESET["command"],
        "params": RESET["params"],
        "trace_id": request_id,
    }
    subject.update(changes)
    return issuer.issue(**subject)


def challenged_claims(pair: Pair) -> tuple[str, Object]:
    """A new request id, and claims that allow the EXEC under it and meet a new challenge."""
    request_id = str(uuid.uuid4())
    return request_id, {
        "phase": "pre_admission",
        "policy_outcome": "allow",
        "correlation": {
            "request_id": request_id,
            "action_digest": action_digest(pair.agent.agent_id, "exec", RESET),
            "agent_id": pair.agent.agent_id,
            "operation": "exec",
        },
        "freshness": freshness() | {"challenge_ref": challenge(pair)},
    }


def assert_ran_once(pair: Pair, reply: Reply) -> None:
    assert reply.payload == {"result": "success", "output": {"run": 1, "params": RESET["params"]}}
    assert len(pair.agent.received) == 1


def refusal_causes(fleet: Fleet, pair: Pair, request_id: str, evidence: Object) -> list[str]:
    """Check that the EXEC is refused before the agent, and give the causes in the audit log."""
    before = list(pair.agent.received)
    reply = pair.manager.send(exec_request(pair, request_id, evidence))
    assert_refused(reply, 403, "policy_denied", signed=True)
    assert pair.agent.received == before
    return fleet.causes(reply)


def test_without_evidence_the_manager_is_challenged(fleet: Fleet, critical: Pair) -> None:
    reply = critical.manager.call("exec", RESET)
    assert_refused(reply, 403, "policy_denied", signed=True)
    reference = reply.payload["error"]["challenge_ref"]
    assert str(uuid.UUID(reference)) == reference
    assert "evidence_missing" in fleet.causes(reply)
    assert critical.agent.received == []


def test_a_receipt_admits_its_exec(
    stack: ExitStack, fleet: Fleet, arrangement: Arrangement
) -> None:
    pair = fleet.enrol(stack, arrangement, autonomy_class="critical-write")
    reference = challenge(pair)
    request = exec_request(pair, reference, receipt_for(pair, reference))
    assert_ran_once(pair, pair.manager.send(request))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        pytest.param({"params": OTHER_PARAMS}, "evidence_wrong_params_digest", id="params"),
        pytest.param({"tool": "restart"}, "evidence_wrong_command", id="command"),
        pytest.param({"trace_id": OTHER_ID}, "evidence_wrong_request_id", id="request"),
        pytest.param({"agent_id": "another-agent"}, "evidence_wrong_agent_id", id="agent"),
        pytest.param({"deny": True}, "evidence_denies", id="deny"),
        pytest.param({"issuer": Ccs()}, "evidence_unverified", id="key"),
    ],
)
def test_a_receipt_admits_nothing_else(
    fleet: Fleet, critical: Pair, changes: Object, cause: str
) -> None:
    reference = challenge(critical)
    receipt = receipt_for(critical, reference, **changes)
    assert cause in refusal_causes(fleet, critical, reference, receipt)


def test_a_receipt_edited_from_deny_to_allow_is_refused(fleet: Fleet, critical: Pair) -> None:
    reference = challenge(critical)
    receipt = receipt_for(critical, reference, deny=True)
    receipt["evidence"] |= {"verdict": "allow", "action": "ccs.verify.allow"}
    assert "evidence_unverified" in refusal_causes(fleet, critical, reference, receipt)


def test_a_receipt_must_answer_a_challenge(fleet: Fleet, critical: Pair) -> None:
    invented = str(uuid.uuid4())
    assert refusal_causes(fleet, critical, invented, receipt_for(critical, invented))


def test_a_receipt_is_good_for_one_run(fleet: Fleet, critical: Pair) -> None:
    reference = challenge(critical)
    receipt = receipt_for(critical, reference)
    request = exec_request(critical, reference, receipt)
    first = critical.manager.send(request)
    assert_ran_once(critical, first)

    assert critical.manager.send(request) == first
    altered = critical.manager.request("exec", request["payload"], request_id=reference, x_try=2)
    assert_refused(critical.manager.send(altered), 409, "replay_detected", signed=True)
    assert refusal_causes(fleet, critical, challenge(critical), receipt)
    assert len(critical.agent.received) == 1


@pytest.mark.parametrize("scheme", SCHEMES)
def test_signed_claims_admit_their_exec(critical: Pair, scheme: Scheme) -> None:
    request_id, claims = challenged_claims(critical)
    request = exec_request(critical, request_id, SIGNERS[scheme].issue(claims))
    assert_ran_once(critical, critical.manager.send(request))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_claims_signed_with_another_key_are_refused(
    fleet: Fleet, critical: Pair, scheme: Scheme
) -> None:
    request_id, claims = challenged_claims(critical)
    evidence = Signer(scheme).issue(claims)
    assert "evidence_unverified" in refusal_causes(fleet, critical, request_id, evidence)


@pytest.mark.parametrize("scheme", ["ed25519-jcs", "EdDSA"])
def test_a_signed_deny_outweighs_the_wrappers_allow(
    fleet: Fleet, critical: Pair, scheme: Scheme
) -> None:
    request_id, claims = challenged_claims(critical)
    evidence = SIGNERS[scheme].issue(claims | {"policy_outcome": "deny"})
    assert "evidence_denies" in refusal_causes(fleet, critical, request_id, evidence)


@pytest.mark.parametrize("scheme", ["ed25519-jcs", "EdDSA"])
@pytest.mark.parametrize(("member", "value"), [("request_id", OTHER_ID), ("agent_id", "another")])
def test_claims_about_something_else_are_refused(
    fleet: Fleet, critical: Pair, scheme: Scheme, member: str, value: str
) -> None:
    request_id, claims = challenged_claims(critical)
    claims["correlation"][member] = value
    evidence = SIGNERS[scheme].issue(claims)
    assert f"evidence_wrong_{member}" in refusal_causes(fleet, critical, request_id, evidence)


def test_each_other_flaw_in_claims_has_its_own_cause(fleet: Fleet, critical: Pair) -> None:
    request_id, spent = challenged_claims(critical)
    request = exec_request(critical, request_id, OWN.issue(spent))
    assert_ran_once(critical, critical.manager.send(request))

    other = action_digest(critical.agent.agent_id, "exec", {**RESET, "params": OTHER_PARAMS})
    flaws: list[tuple[str, Object]] = [
        ("correlation", {"action_digest": other}),
        ("freshness", {"issued_at": pdu.timestamp(-3720), "expires_at": pdu.timestamp(-3600)}),
        ("freshness", {"issued_at": pdu.timestamp(3600), "expires_at": pdu.timestamp(3720)}),
        ("freshness", {"nonce": spent["freshness"]["nonce"]}),
        ("freshness", {"challenge_ref": OTHER_ID}),
    ]
    causes = []
    for member, flaw in flaws:
        request_id, claims = challenged_claims(critical)
        claims[member] |= flaw
        causes.append(tuple(refusal_causes(fleet, critical, request_id, OWN.issue(claims))))
    assert all(causes), causes
    assert len(set(causes)) == len(flaws), causes


def observation(pair: Pair, outcome: str) -> Object:
    return {
        "phase": "post_execution",
        "policy_outcome": outcome,
        "correlation": {"agent_id": pair.agent.agent_id},
        "freshness": freshness(),
    }


def verdict_seen_by_manager(pair: Pair, wrapper: Object) -> tuple[str, str]:
    pair.uplink.push("runtime_evidence", wrapper)
    payload = pair.server.next_event()["payload"]
    assert payload["event"] == "runtime_evidence"
    assert payload["data"]["evidence"] == wrapper["evidence"]
    return payload["data"]["policy_outcome"], payload["data"]["processing_status"]


@pytest.mark.parametrize("scheme", ["ed25519-jcs", "ES256"])
def test_pushed_evidence_reaches_the_manager_with_what_was_signed(
    pair: Pair, scheme: Scheme
) -> None:
    wrapper = SIGNERS[scheme].issue(observation(pair, "deny"))
    wrapper["processing_status"] = "unverifiable"
    assert verdict_seen_by_manager(pair, wrapper) == ("deny", "verified")


def test_pushed_evidence_that_cannot_be_checked_is_indeterminate(pair: Pair) -> None:
    forged = Signer("ed25519-jcs").issue(observation(pair, "allow"))
    assert verdict_seen_by_manager(pair, forged) == ("indeterminate", "unverifiable")
    foreign = OWN.issue(observation(pair, "allow")) | {"evidence_format": "unheard-of"}
    assert verdict_seen_by_manager(pair, foreign) == ("indeterminate", "unsupported")


def test_a_recommendation_alone_does_not_change_trust(fleet: Fleet, critical: Pair) -> None:
    wrapper = OWN.issue(observation(critical, "deny") | {"recommended_action": "revoke"})
    assert verdict_seen_by_manager(critical, wrapper) == ("deny", "verified")
    assert fleet.trust(critical.announced_id) == "trusted"
