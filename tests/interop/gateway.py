"""Runs the real binary before one agent or server, as `hornwork init` sets it up."""

import json
import shutil
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from drivers.clients import Object, Transcript, run_client
from drivers.process import PATIENCE_SECONDS, environment, free_port, listening
from harness import binary, run
from wire import Caller


class Gateway:
    """Serves until `stack` closes, logging at trace level. `flags` go to `init`.

    Compiling plugins takes seconds, so `shared` keeps them and what `init` wrote for all tests.
    """

    def __init__(
        self,
        stack: ExitStack,
        directory: Path,
        shared: Path,
        protocol: str,
        upstream: str,
        *flags: str | Path,
    ) -> None:
        self.home = directory / "proxy"
        self._stack = stack
        self._config = self.home / "hornwork.toml"
        self._port, self._admin_port = free_port(), free_port()
        self.origin = f"https://127.0.0.1:{self._port}"
        self.url = f"{self.origin}/{protocol}"
        shutil.copytree(_set_up(shared, protocol, upstream, *flags), self.home, symlinks=True)
        settings = self._config.read_text("utf-8")
        for default, port in ((8443, self._port), (9443, self._admin_port)):
            assert f'"127.0.0.1:{default}"' in settings
            settings = settings.replace(f'"127.0.0.1:{default}"', f'"127.0.0.1:{port}"')
        self._config.write_text(settings, encoding="utf-8")
        self.ca_file = self.home / "tls" / "ca.pem"
        self.token = (self.home / "secrets" / "client-1.token").read_text("utf-8").strip()
        self._process = stack.enter_context(ExitStack())
        self.restart()

    def restart(self) -> None:
        self._process.close()
        command = (binary(), "serve", "--config", self._config, "--log-level", "trace")
        log = self.home / "hornwork.log"
        self._process.enter_context(listening(command, environment(), self._port, log))
        eventually(lambda: self._admin("/readyz")[0] == 200)

    def command(self, *arguments: str | Path, exit_code: int = 0) -> str:
        return run(*arguments, "--config", self._config, exit_code=exit_code)

    def report(self, *arguments: str | Path) -> Any:
        return json.loads(self.command(*arguments, "--json"))

    def export(self, *flags: str) -> list[Object]:
        return [json.loads(line) for line in self.command("audit", "export", *flags).splitlines()]

    def configure(self, lines: str, table: str | None = None) -> None:
        """Add lines to a table that is there, such as "routes.mcp", or else to the file's end."""
        text = self._config.read_text("utf-8")
        if table is None:
            text += f"\n{lines}\n"
        else:
            assert f"\n[{table}]\n" in text
            text = text.replace(f"\n[{table}]\n", f"\n[{table}]\n{lines}\n")
        self.replace(self._config, text)

    def rewrite(self, old: str, new: str) -> None:
        """Change text that is in the configuration once."""
        text = self._config.read_text("utf-8")
        assert text.count(old) == 1
        self.replace(self._config, text.replace(old, new))

    def add_policy(self, rules: str) -> None:
        file = self.home / "policies" / "extra.cedar"
        self.replace(file, (file.read_text("utf-8") if file.exists() else "") + rules + "\n")

    def replace(self, file: Path, text: str) -> None:
        """Change a watched file, which must appear whole, and wait until it is in force."""
        draft = self.home / "draft"
        draft.write_text(text, encoding="utf-8")
        draft.rename(file)
        self.command("reload")

    def new_key(self, peer: str) -> str:
        token: str = self.report("key", "new", peer)["token"]
        return token

    def approve(self, approval: str, operator: str) -> None:
        token_file = self.home / "secrets" / f"{operator}.token"
        self.command("approval", "grant", approval, "--yes", "--token-file", token_file)

    def caller(self, token: str | None = None, url: str | None = None) -> Caller:
        """With the key that `init` made, unless given another token, or "" for none."""
        tls = ssl.create_default_context(cafile=self.ca_file)
        return Caller(self._stack, url or self.url, self.token if token is None else token, tls)

    def run_client(self, client: str, steps: list[Object], token: str | None = None) -> Transcript:
        return run_client(client, self.url, steps, ca_file=self.ca_file, token=token or self.token)

    def retained(self) -> dict[str, str]:
        """Stop the proxy, and give its status report, log, state, audit records and other files."""
        code, status = self._admin("/v1/status")
        assert code == 200, status
        self._process.close()
        return {"status": status} | {
            str(path.relative_to(self.home)): path.read_text("utf-8", errors="replace")
            for path in self.home.rglob("*")
            if path.is_file()
        }

    def _admin(self, path: str) -> tuple[int, str]:
        token = (self.home / "secrets" / "admin.token").read_text("utf-8").strip()
        connection = HTTPConnection("127.0.0.1", self._admin_port, PATIENCE_SECONDS)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionRefusedError:
            return 0, ""
        finally:
            connection.close()


Launch = Callable[..., Gateway]


@cache
def _set_up(shared: Path, protocol: str, upstream: str, *flags: str | Path) -> Path:
    home = Path(mkdtemp(dir=shared))
    run("init", home, "--protocol", protocol, "--upstream", upstream, *flags)
    share_plugins(home, shared)
    return home


def share_plugins(home: Path, shared: Path) -> None:
    plugins = shared / "cache"
    plugins.mkdir(mode=0o700, exist_ok=True)
    (home / "state").mkdir(mode=0o700, exist_ok=True)
    (home / "state" / "cache").symlink_to(plugins)


def secret_file(path: Path, secret: str) -> Path:
    path.touch(mode=0o600)
    path.write_text(secret, encoding="utf-8")
    return path


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.05)
