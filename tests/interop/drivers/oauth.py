"""A real authorization server (npm `oidc-provider`), and a client that gets tokens from it."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qs, urlencode, urlsplit

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from drivers.process import NODE, PATIENCE_SECONDS, SCRIPTS, environment, free_port, listening

Algorithm = Literal["RS256", "PS256", "ES256", "EdDSA"]

PUBLIC_CLIENTS = ("client-a", "client-b")
# Never requested: the code is read from the redirect.
_REDIRECT_URI = "http://127.0.0.1/callback"


class AuthorizationServer:
    """Serves plain HTTP on loopback until `stack` closes, and grants any resource and scope.

    Only opaque tokens can be introspected or revoked: oidc-provider refuses both for a JWT.
    """

    def __init__(self, stack: ExitStack, directory: Path, algorithm: Algorithm = "RS256") -> None:
        self._port = free_port()
        self.issuer = f"http://127.0.0.1:{self._port}"
        self.jwks_url = f"{self.issuer}/jwks"
        self.introspection_url = f"{self.issuer}/token/introspection"
        self.revocation_url = f"{self.issuer}/token/revocation"
        # For HTTP Basic at the introspection endpoint.
        self.introspection_client = "resource-server"
        self.introspection_secret = secrets.token_hex(16)
        self.log = directory / "authorization-server.log"
        self._algorithm = algorithm
        self._keys: list[Path] = []
        self._process = stack.enter_context(ExitStack())
        directory.mkdir(parents=True, exist_ok=True)
        self.rotate_keys()

    def token(
        self,
        resource: str,
        scope: str,
        *,
        subject: str = "alice",
        client: str = PUBLIC_CLIENTS[0],
        token_format: Literal["jwt", "opaque"] = "jwt",
        lifetime_seconds: int = 600,
    ) -> str:
        """Get an access token by the authorization-code flow with PKCE. `scope` cannot be empty."""
        verifier = secrets.token_urlsafe(32)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        common = {"client_id": client, "redirect_uri": _REDIRECT_URI, "resource": resource}
        code = self._authorize(
            **common,
            response_type="code",
            scope=scope,
            login_hint=subject,
            code_challenge=challenge.decode().rstrip("="),
            code_challenge_method="S256",
        )
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        shape = {"Token-Format": token_format, "Token-Lifetime": str(lifetime_seconds)}
        token: str = json.loads(self._send("/token", shape, common | form)[1])["access_token"]
        return token

    def introspect(self, token: str) -> dict[str, Any]:
        basic = f"{self.introspection_client}:{self.introspection_secret}"
        headers = {"Authorization": f"Basic {base64.b64encode(basic.encode()).decode()}"}
        _, body = self._send("/token/introspection", headers, {"token": token})
        claims: dict[str, Any] = json.loads(body)
        return claims

    def revoke(self, token: str, client: str = PUBLIC_CLIENTS[0]) -> None:
        """Does nothing unless the token was issued to `client`."""
        self._send("/token/revocation", {}, {"token": token, "client_id": client})

    def rotate_keys(self, *, keep_old: bool = True) -> None:
        """Restart on the same port with a new signing key. Opaque tokens are forgotten."""
        key = self.log.with_name(f"{secrets.token_hex(4)}.pem")
        key.write_bytes(_new_key(self._algorithm))
        self._keys = [key, *self._keys] if keep_old else [key]
        confidential = {
            "client_id": self.introspection_client,
            "client_secret": self.introspection_secret,
            "grant_types": [],
            "response_types": [],
        }
        public = {"token_endpoint_auth_method": "none", "redirect_uris": [_REDIRECT_URI]}
        settings = {
            "port": self._port,
            "algorithm": self._algorithm,
            "keys": [str(file) for file in self._keys],
            "clients": [confidential, *({"client_id": name, **public} for name in PUBLIC_CLIENTS)],
        }
        command = (NODE, SCRIPTS / "authorization-server.js", json.dumps(settings))
        self.stop()
        self._process.enter_context(listening(command, environment(), self._port, self.log))

    def stop(self) -> None:
        self._process.close()

    def request_count(self, url: str) -> int:
        """How often `url`, such as `jwks_url`, was requested, over all restarts."""
        return self.log.read_text("utf-8").splitlines().count(f"request {urlsplit(url).path}")

    def _authorize(self, **query: str) -> str:
        """Follow the redirects as a browser would: to sign-in, back, and then to the client."""
        location = f"/auth?{urlencode(query)}"
        cookies: dict[str, str] = {}
        for _hop in range(3):
            cookie = "; ".join(f"{name}={value}" for name, value in cookies.items())
            headers, _body = self._send(location.removeprefix(self.issuer), {"Cookie": cookie})
            for header in headers.get_all("Set-Cookie", []):
                name, _, value = header.split(";")[0].partition("=")
                cookies[name] = value
            location = headers["Location"]
            if location.startswith(_REDIRECT_URI):
                break
        if not (codes := parse_qs(urlsplit(location).query).get("code")):
            raise RuntimeError(f"authorization ended at {location}")
        return codes[0]

    def _send(
        self, path: str, headers: Mapping[str, str], form: Mapping[str, str] | None = None
    ) -> tuple[HTTPMessage, bytes]:
        with closing(HTTPConnection("127.0.0.1", self._port, PATIENCE_SECONDS)) as connection:
            if form is None:
                connection.request("GET", path, headers=headers)
            else:
                headers = {**headers, "Content-Type": "application/x-www-form-urlencoded"}
                connection.request("POST", path, urlencode(form), headers)
            response = connection.getresponse()
            body = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{path} answered {response.status}: {body!r}")
        return response.headers, body


def _new_key(algorithm: Algorithm) -> bytes:
    key: ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey | rsa.RSAPrivateKey
    if algorithm == "ES256":
        key = ec.generate_private_key(ec.SECP256R1())
    elif algorithm == "EdDSA":
        key = ed25519.Ed25519PrivateKey.generate()
    else:
        key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
