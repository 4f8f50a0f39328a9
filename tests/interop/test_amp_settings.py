"""What `init`, the settings, the policies and the agent's own manifest change for AMP."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from amp.domains import WELL_KNOWN, ZONE, Domains
from amp.signer import AGENT, Key, did_of, message, timestamp, verify
from amp.site import (
    ENVELOPES,
    EVERY_WAY,
    TYPES,
    UNHURRIED,
    Sender,
    Site,
    grant,
    listed,
    rpc,
    send_message,
)
from drivers.clients import Object
from gateway import eventually
from harness import run

Start = Callable[..., Site]
STRANGER = Sender("stranger.example")
EMAIL = "orla.quennell@mailbox.example"


@pytest.fixture
def start(stack: ExitStack, tmp_path: Path, shared: Path) -> Start:
    return partial(Site, stack, tmp_path, shared)


def known_signer(site: Site) -> Sender:
    signer = Sender.did_key()
    site.gateway.configure(listed("signer", signer.id))
    return signer


def test_init_lets_in_only_its_peer_and_the_agents_own_key(start: Start) -> None:
    site = start()
    assert site.send(site.client, "delegate", "read-write").told == ("trusted", "client")
    assert site.send(site.client, "delegate", "full").verdict == "trust_insufficient"
    assert site.send(site.owner, "delegate", "full").told == ("owned", AGENT)
    for sender, via in product((STRANGER, Sender.did_key()), ENVELOPES):
        assert site.send(sender, via=via).verdict == "auth_failed"
    assert site.exchange(WELL_KNOWN).status == 401
    assert site.exchange(WELL_KNOWN, token=site.client.token).message["id"] == AGENT


def test_allow_anonymous_grants_only_reading(start: Start) -> None:
    site = start("--allow-anonymous")
    site.gateway.configure(UNHURRIED)
    assert site.exchange(WELL_KNOWN).message["id"] == AGENT
    for sender, via in product((STRANGER, Sender.did_key()), ENVELOPES):
        assert {kind: site.send(sender, kind, via=via).verdict for kind in TYPES} == {
            kind: "ok" if kind in ("query", "discover") else "trust_insufficient" for kind in TYPES
        }
    site.send(STRANGER, context={"respond": {"status": "deferred", "result": {"job_id": "j1"}}})
    assert site.request("/api/amp/jobs/j1").verdict == "ok"
    task = site.send(STRANGER, via="data").answer.result["task"]["id"]
    for path, body in (
        ("/api/amp/capabilities", None),
        ("/api/amp/discover", None),
        ("/.well-known/agent-card.json", None),
        ("/admin", None),
        ("/rpc", send_message({"text": "Hello."})),
        ("/rpc", rpc("ListTasks")),
        ("/rpc", rpc("CancelTask", id=task)),
    ):
        assert site.request(path, body).verdict == "trust_insufficient", (path, body)
    # The list of callbacks starts empty.
    assert site.send(STRANGER, reply_to="https://hooks.example/").verdict == "trust_insufficient"


def test_a_permit_cannot_loosen_the_table_and_a_forbid_tightens_it(start: Start) -> None:
    site = start("--allow-anonymous")
    site.gateway.configure(grant(*(f"Amp::{kind}" for kind in TYPES)))
    site.gateway.add_policy(
        "permit (principal, action, resource);\n"
        'forbid (principal, action == Amp::Action::"negotiate", resource) unless {\n'
        "  context.no_external_sends &&\n"
        '  context has allowlist && context.allowlist == ["read"] &&\n'
        "  context has max_tokens && context.max_tokens <= 100 &&\n"
        "  context has max_cost_microusd && context.max_cost_microusd <= 500000 };"
    )
    for sender, kind, level in (
        (STRANGER, "delegate", "read-only"),
        (Sender.did_key(), "delegate", "read-write"),
        (site.client, "query", "full"),
    ):
        assert site.send(sender, kind, level).verdict == "trust_insufficient"
    for path in ("/other", "/api/amp/message/", "/API/amp/message"):
        assert site.request(path, STRANGER.write("delegate")).verdict != "ok"

    trust = {"level": "read-only", "no_external_sends": True, "allowlist": ["read"]}
    budget = {"max_tokens": 100, "max_cost_usd": 0.5}
    cases: list[tuple[Object, Object, str]] = [
        ({}, {}, "ok"),
        ({"no_external_sends": False}, {}, "trust_insufficient"),
        ({"allowlist": ["read", "pay"]}, {}, "trust_insufficient"),
        ({}, {"max_tokens": 101}, "trust_insufficient"),
        ({}, {"max_cost_usd": 0.51}, "trust_insufficient"),
        ({}, {"max_tokens": "100"}, "intent_unclear"),
    ]
    for via, (trusting, spending, verdict) in product(EVERY_WAY, cases):
        stated = {"trust": trust | trusting, "context": {"budget": budget | spending}}
        assert site.send(site.client, "negotiate", "", via, **stated).verdict == verdict, stated


def test_a_hub_has_each_recipient_judged(start: Start) -> None:
    site = start()
    send = partial(site.send, site.client, "delegate", "read-only")
    assert send(to="a.example").verdict == "capability_mismatch"
    site.gateway.configure(
        '[routes.amp.settings]\nhub = true\n[agents."ledger.example"]\n'
        'trust = "trusted"\ncompartment = "finance"'
    )
    site.gateway.add_policy(
        'forbid (principal, action in Amp::Action::"message", resource)\n'
        'when { context.forwarded && context.to == "vault.example" };'
    )
    for via in EVERY_WAY:
        assert send(via, to=["a.example", AGENT, "b.example"]).verdict == "ok"
        # One is forbidden by name, and the other is in a compartment that has given no grant.
        for barred in ("vault.example", "VAULT.example", "ledger.example", "Ledger.example"):
            for to in (barred, [barred, "a.example"], [AGENT, "a.example", barred]):
                assert send(via, to=to).verdict == "trust_insufficient", to
    # A hub may pass on the answer to its own copy of the message.
    written = site.client.write(context={"respond": {"routed_via": AGENT, "in_reply_to": "copy"}})
    answer = site.deliver(written, token=site.client.token).answer
    assert answer.message["in_reply_to"] == written["id"]


def test_the_agents_manifest_limits_types_and_levels(start: Start) -> None:
    site = start(accepts=["query", "notify"], trust_tiers=["read-only"])
    for via in EVERY_WAY:
        send = partial(site.send, site.client, via=via)
        assert send("notify").verdict == "ok"
        assert send("delegate").verdict == "capability_mismatch"
        assert send("notify", "read-write").verdict == "trust_insufficient"
    text = {"text": "Go."}
    for body in (send_message(text), send_message({"data": site.client.write()}, text)):
        assert site.request("/rpc", body, site.client.token).verdict == "capability_mismatch"


def test_the_agents_manifest_limits_tiers(start: Start) -> None:
    site = start("--allow-anonymous", trust_tiers=["verified"])
    for via in ENVELOPES:
        assert site.send(STRANGER, via=via).verdict == "trust_insufficient"
        for sender in (site.client, site.owner):
            assert site.send(sender, "delegate", via=via).told == ("verified", sender.id)
            assert site.send(sender, "delegate", "read-write", via).verdict == "trust_insufficient"


def test_a_scrubbed_message_loses_its_signature(start: Start) -> None:
    site = start("--scrub")
    signer = known_signer(site)
    personal: Object = {"intent": f"Write to {EMAIL} today.", "context": {"background": EMAIL}}
    for via in ENVELOPES:
        outcome = site.deliver(signer.write("delegate", **personal), via)
        assert "quennell" not in outcome.request.text
        assert outcome.envelope["intent"].endswith(" today.")
        assert "signature" not in outcome.envelope
        assert outcome.told == ("trusted", signer.id)
    outcome = site.send(site.client, via="metadata", **personal)
    assert "quennell" not in outcome.request.text


def test_an_overheard_message_does_not_use_up_its_signers_rate(start: Start) -> None:
    site, signer = start(), Sender.did_key()
    site.gateway.configure(listed("signer", signer.id) + "rate_per_second = 3")
    overheard = signer.write()
    assert site.deliver(overheard).verdict == "ok"
    for resent in (overheard, signer.write(timestamp=timestamp(-3600))):
        assert {site.deliver(resent).verdict for _ in range(20)} == {"expired"}
    assert site.send(signer).verdict == "ok"
    eventually(lambda: site.send(signer).verdict == "overloaded")


def test_a_restart_forgets_neither_a_delegation_nor_a_job(start: Start) -> None:
    site = start()
    signed = known_signer(site).write("delegate")
    assert site.deliver(signed).verdict == "ok"
    site.send(site.client, context={"respond": {"status": "deferred", "result": {"job_id": "j1"}}})
    other = site.gateway.new_key("other")
    site.gateway.restart()
    assert site.deliver(signed).verdict == "expired"
    assert site.request("/api/amp/jobs/j1", token=other).verdict == "capability_mismatch"
    assert site.request("/api/amp/jobs/j1", token=site.client.token).verdict == "ok"


def test_fetching_is_off_until_set_up_and_keeps_off_loopback(
    start: Start, stack: ExitStack, tmp_path: Path
) -> None:
    site, domains = start("--allow-anonymous"), Domains(stack, tmp_path)
    sender = Sender(f"a.{ZONE}", key := Key())
    domains.publish(sender.id, key.manifest(sender.id))
    site.gateway.configure(domains.settings(loopback=False))
    assert site.send(sender).verdict == "auth_failed"
    assert domains.received == []
    site.gateway.rewrite(domains.settings(loopback=False), domains.settings())
    assert site.send(sender).told == ("verified", sender.id)

    site.gateway.rewrite(f'"https://*.{ZONE}", "127.0.0.1"', "")
    assert site.send(sender).verdict == "auth_failed"
    # With a credential it passes, but without the signature that nobody could check.
    site.gateway.configure(listed("a", sender.id))
    assert "signature" not in site.send(replace(sender, token=site.gateway.new_key("a"))).envelope
    assert len(domains.received) == 1


def test_what_the_command_signs_verifies_elsewhere(start: Start, tmp_path: Path) -> None:
    key_file, file = tmp_path / "amp.key", tmp_path / "document.json"
    made = json.loads(run("amp", "keygen", key_file, "--json"))
    assert made["did"] == did_of(made["cert"])

    def sign(document: Object) -> Object:
        file.write_text(json.dumps(document), encoding="utf-8")
        signed: Object = json.loads(run("amp", "sign", file, "--key", key_file))
        verify(signed, made["cert"])
        with pytest.raises(InvalidSignature):
            verify(signed | {"id": "another"}, made["cert"])
        return signed

    manifest = sign(Key().manifest("tool.example", identity={}))
    assert manifest["identity"] == {"certs": [made["cert"]]}
    site = start("--allow-anonymous")
    site.gateway.configure(site.pin("tool", manifest))
    assert site.deliver(sign(message("tool.example"))).told == ("trusted", "tool.example")
    bare = sign({"to": AGENT, "intent": "When is high tide?"})
    assert site.deliver(bare).told == ("verified", made["did"])


def test_our_did_key_is_the_standard_one() -> None:
    # The all-zero seed, the first test vector of the did:key method.
    key = Key(Ed25519PrivateKey.from_private_bytes(bytes(32)))
    assert key.did == "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
