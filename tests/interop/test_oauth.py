"""Tokens from a real authorization server, each obtained with PKCE and a resource indicator."""

from collections.abc import Iterator
from contextlib import ExitStack
from http.client import HTTPResponse
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from drivers.clients import call
from drivers.oauth import Algorithm, AuthorizationServer
from drivers.servers import PythonServer
from gateway import Gateway, Launch, eventually, secret_file
from wire import DENIED, Answer, Caller, messages

Format = Literal["jwt", "opaque"]
SCOPE = "tools"
METADATA = "/.well-known/oauth-protected-resource"
either_format = pytest.mark.parametrize("token_format", ["jwt", "opaque"])


@pytest.fixture(scope="module")
def issuer(tmp_path_factory: pytest.TempPathFactory) -> Iterator[AuthorizationServer]:
    with ExitStack() as stack:
        yield AuthorizationServer(stack, tmp_path_factory.mktemp("issuer"))


@pytest.fixture
def gateway(launch: Launch, python_server: PythonServer, issuer: AuthorizationServer) -> Gateway:
    return protect(launch, python_server, issuer)


def protect(launch: Launch, server: PythonServer, issuer: AuthorizationServer) -> Gateway:
    gateway = launch("mcp", server.url, "--oauth-issuer", issuer.issuer)
    secret = secret_file(gateway.home / "introspection.secret", issuer.introspection_secret)
    client = f'client_id = "{issuer.introspection_client}"\nclient_secret_file = "{secret.name}"'
    gateway.configure(client, "oauth.mcp")
    gateway.configure(f'scopes = ["{SCOPE}"]', "routes.mcp")
    return gateway


def echo(gateway: Gateway, token: str, url: str | None = None) -> Answer:
    return gateway.caller(token, url).call("echo", message="Hello.")


def challenge(answer: Answer) -> dict[str, str]:
    scheme, _, parameters = answer.headers["WWW-Authenticate"].partition(" ")
    assert scheme == "Bearer"
    return parse_keqv_list(parse_http_list(parameters))


def assert_accepted(answer: Answer) -> None:
    assert answer.result["structuredContent"] == {"result": "Hello."}


def assert_invalid(answer: Answer) -> None:
    assert answer.status == 401, answer.text
    assert challenge(answer)["error"] == "invalid_token"


def assert_ends(stream: HTTPResponse) -> None:
    """Reading times out if it does not. The server's own end would be a result."""
    assert [message for message in messages(stream) if "result" in message] == []


def open_streams(gateway: Gateway, token: str) -> list[HTTPResponse]:
    """One in each kind of revision."""
    return [gateway.caller(token).open_stream(), gateway.caller(token).connect().open_stream()]


def revoke_at_the_proxy(gateway: Gateway, token: str) -> Answer:
    metadata = gateway.caller("", f"{gateway.origin}{METADATA}/mcp").send("GET").message
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    endpoint = gateway.caller("", metadata["revocation_endpoint"])
    return endpoint.send("POST", urlencode({"token": token}), form)


def test_a_challenge_leads_to_a_token_that_an_official_client_can_use(
    gateway: Gateway, issuer: AuthorizationServer, python_server: PythonServer
) -> None:
    refused = echo(gateway, "")
    hints = challenge(refused)
    assert (refused.status, hints.get("error"), hints["scope"]) == (401, None, SCOPE)
    assert hints["resource_metadata"] == f"{gateway.origin}{METADATA}/mcp"
    metadata = gateway.caller("", hints["resource_metadata"]).send("GET").message
    assert metadata["resource"] == gateway.url
    assert metadata["authorization_servers"] == [issuer.issuer]
    assert metadata["scopes_supported"] == [SCOPE]

    token = issuer.token(metadata["resource"], hints["scope"])
    (outcome,) = gateway.run_client("typescript2", [call("echo", message="Hi.")], token).outcomes
    assert outcome["result"]["structuredContent"] == {"result": "Hi."}
    assert not any("authorization" in request["headers"] for request in python_server.requests())
    assert [name for name, text in gateway.retained().items() if token in text] == []


@either_format
def test_a_token_needs_this_audience_and_this_scope(
    gateway: Gateway, issuer: AuthorizationServer, python_server: PythonServer, token_format: Format
) -> None:
    def token(resource: str, scope: str = SCOPE) -> str:
        return issuer.token(resource, scope, token_format=token_format)

    valid = token(gateway.url, f"other {SCOPE}")
    assert_accepted(echo(gateway, valid))
    before = len(python_server.requests())
    for audience in ("https://other.example/mcp", gateway.origin, f"{gateway.url}-2"):
        assert_invalid(echo(gateway, token(audience)))
    assert_invalid(echo(gateway, valid[:-8] + "A" * 8))
    unscoped = echo(gateway, token(gateway.url, f"{SCOPE}:read"))
    assert unscoped.status == 403
    assert challenge(unscoped).items() >= {"error": "insufficient_scope", "scope": SCOPE}.items()
    assert len(python_server.requests()) == before


@either_format
def test_a_token_for_one_route_is_refused_on_its_sibling(
    gateway: Gateway, issuer: AuthorizationServer, python_server: PythonServer, token_format: Format
) -> None:
    route = 'protocol = "mcp"\npath = "/sibling"\nagent = "agent"\noauth = ["mcp"]'
    gateway.configure(f'[routes.sibling]\n{route}\nupstream.url = "{python_server.url}"')
    urls = (gateway.url, f"{gateway.origin}/sibling")
    for own, other in (urls, urls[::-1]):
        token = issuer.token(own, SCOPE, token_format=token_format)
        assert_accepted(echo(gateway, token, own))
        assert_invalid(echo(gateway, token, other))


@either_format
def test_expiry_ends_a_token_and_its_stream(
    gateway: Gateway, issuer: AuthorizationServer, token_format: Format
) -> None:
    # A longer life is tried only if the machine was too slow to use the shorter one.
    for seconds in (2, 8, 32):
        token = issuer.token(
            gateway.url, SCOPE, token_format=token_format, lifetime_seconds=seconds
        )
        wanted = {"notifications": {"toolsListChanged": True}}
        stream = gateway.caller(token).begin("subscriptions/listen", wanted)
        if stream.status == 200:
            break
    assert stream.headers.get_content_type() == "text/event-stream"
    assert_ends(stream)
    assert_invalid(echo(gateway, token))


def test_revocation_at_the_issuer_ends_a_token_and_its_streams(
    gateway: Gateway, issuer: AuthorizationServer
) -> None:
    token = issuer.token(gateway.url, SCOPE, token_format="opaque")
    streams = open_streams(gateway, token)
    issuer.revoke(token)
    assert_invalid(echo(gateway, token))
    for stream in streams:
        assert_ends(stream)


@either_format
def test_revocation_at_the_proxy_ends_one_token_and_its_streams_for_good(
    gateway: Gateway, issuer: AuthorizationServer, token_format: Format
) -> None:
    token, spare = (issuer.token(gateway.url, SCOPE, token_format=token_format) for _ in range(2))
    streams, spared = open_streams(gateway, token), gateway.caller(spare).open_stream()
    assert revoke_at_the_proxy(gateway, "not-a-token").status == 200
    assert revoke_at_the_proxy(gateway, token).status == 200
    assert_invalid(echo(gateway, token))
    for stream in streams:
        assert_ends(stream)
    assert gateway.caller(spare).call("test_trigger_tool_change").result
    assert any(m.get("method") == "notifications/tools/list_changed" for m in messages(spared))

    spared.close()
    gateway.restart()
    assert_invalid(echo(gateway, token))
    assert_accepted(echo(gateway, spare))


def test_an_operator_ends_a_key_or_a_caller_with_its_streams(
    gateway: Gateway, issuer: AuthorizationServer
) -> None:
    key, token = gateway.report("key", "new", "b"), issuer.token(gateway.url, SCOPE)
    of_key, of_token = open_streams(gateway, key["token"]), open_streams(gateway, token)
    gateway.command("key", "revoke", key["id"])
    for stream in of_key:
        assert_ends(stream)
    assert_invalid(echo(gateway, key["token"]))

    gateway.command("peer", "quarantine", "mcp:alice")
    for stream in of_token:
        assert_ends(stream)
    assert echo(gateway, issuer.token(gateway.url, SCOPE)).error["code"] == DENIED
    assert_accepted(echo(gateway, issuer.token(gateway.url, SCOPE, subject="bob")))


@pytest.mark.parametrize("algorithm", ["PS256", "ES256", "EdDSA"])
def test_other_algorithms_are_accepted_from_this_issuer_alone(
    stack: ExitStack,
    tmp_path: Path,
    launch: Launch,
    python_server: PythonServer,
    issuer: AuthorizationServer,
    algorithm: Algorithm,
) -> None:
    trusted = AuthorizationServer(stack, tmp_path / "issuer", algorithm)
    gateway = launch("mcp", python_server.url, "--oauth-issuer", trusted.issuer)
    assert_accepted(echo(gateway, trusted.token(gateway.url, SCOPE)))
    assert_invalid(echo(gateway, issuer.token(gateway.url, SCOPE)))


def test_a_key_rotation_needs_no_restart(
    launch: Launch, python_server: PythonServer, authorization_server: AuthorizationServer
) -> None:
    issuer = authorization_server
    gateway = launch("mcp", python_server.url, "--oauth-issuer", issuer.issuer)
    used, unused = (issuer.token(gateway.url, SCOPE) for _ in range(2))
    assert_accepted(echo(gateway, used))
    fetches = issuer.request_count(issuer.jwks_url)
    assert_accepted(echo(gateway, issuer.token(gateway.url, SCOPE)))
    assert issuer.request_count(issuer.jwks_url) == fetches

    # Key sets are fetched at a bounded rate, so a new key may take a moment.
    issuer.rotate_keys()
    second = issuer.token(gateway.url, SCOPE)
    eventually(lambda: echo(gateway, second).status == 200)
    assert_accepted(echo(gateway, used))

    issuer.rotate_keys(keep_old=False)
    third = issuer.token(gateway.url, SCOPE)
    eventually(lambda: echo(gateway, third).status == 200)
    assert_invalid(echo(gateway, unused))
    # A token that was verified is remembered for a few seconds.
    eventually(lambda: echo(gateway, used).status == 401)


@either_format
def test_claim_rules_say_who_a_bearer_is(
    gateway: Gateway, issuer: AuthorizationServer, token_format: Format
) -> None:
    gateway.configure("""
        [[oauth.mcp.rules]]
        when = { sub = "alice", client_id = "client-a" }
        peer = "client"
        [[oauth.mcp.rules]]
        when = { sub = "bob" }
        roles = ["guest"]
        [[oauth.mcp.rules]]
        when = { sub = "carol" }
        compartment = "outside"
    """)
    gateway.add_policy("""
        forbid (principal, action == Mcp::Action::"tools/call", resource)
        when { principal.roles.contains("guest") };
    """)

    def bearer(subject: str, client: str = "client-a") -> Caller:
        return gateway.caller(
            issuer.token(
                gateway.url, SCOPE, subject=subject, client=client, token_format=token_format
            )
        )

    # Alice is the configured peer, so she can go on with a session that its key opened.
    session = gateway.caller().connect()
    session.token = bearer("alice").token
    assert_accepted(session.call("echo", message="Hello."))
    assert bearer("bob").request("tools/list").result["tools"] == []
    assert bearer("bob").call("echo", message="Hello.").error["code"] == DENIED
    assert bearer("carol").request("tools/list").error["code"] == DENIED
    assert_invalid(bearer("alice", "client-b").request("tools/list"))
    assert_invalid(bearer("dave").request("tools/list"))


def test_each_ammp_operation_needs_its_own_scope(
    launch: Launch, reviewer: PythonServer, issuer: AuthorizationServer
) -> None:
    gateway = launch("ammp", reviewer.url, "--oauth-issuer", issuer.issuer)
    metadata = gateway.caller("", f"{gateway.origin}{METADATA}/ammp").send("GET").message
    assert metadata["scopes_supported"] == ["ammp:read", "ammp:ask", "ammp:review"]
    caller = gateway.caller(issuer.token(gateway.url, "ammp:read")).connect()
    assert caller.call("ammp_list_review_kinds").outcome["kinds"]
    refused = caller.call("ammp_get_review", reviewId="none")
    assert (refused.status, challenge(refused)["error"]) == (403, "insufficient_scope")
    assert "ammp:review" in challenge(refused)["scope"].split()

    caller.token = issuer.token(gateway.url, challenge(refused)["scope"])
    assert caller.call("ammp_get_review", reviewId="none").outcome["error"] == "not_found"
