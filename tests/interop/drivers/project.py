"""Projects that `hornwork plugin new` writes, used as their author would."""

import json
import os
import shutil
import subprocess
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from .process import PATIENCE_SECONDS, SUITE, free_port, listening

CHECKOUT = SUITE.parents[1]
# A first build compiles every dependency.
BUILD_SECONDS = 900
SAMPLE_AGENT = "127.0.0.1:8080"


@dataclass(frozen=True)
class Workshop:
    """A copy of the binary and one Cargo target folder, both outside the checkout."""

    home: Path

    @property
    def binary(self) -> Path:
        return self.home / "hornwork"

    def environment(self) -> dict[str, str]:
        """The user's own, which says where toolchains and registries are."""
        own = {name: value for name, value in os.environ.items() if name != "HORNWORK"}
        # Set PLUGIN_TARGET_DIR to keep compiled dependencies between runs.
        target = own.get("PLUGIN_TARGET_DIR", str(self.home / "target"))
        return own | {"PATH": f"{self.home}{os.pathsep}{own['PATH']}", "CARGO_TARGET_DIR": target}

    def new(self, folder: Path, *flags: str) -> "Project":
        Project(folder.parent, self.environment()).run("hornwork", "plugin", "new", folder, *flags)
        return Project(folder, self.environment())


@dataclass(frozen=True)
class Project:
    folder: Path
    env: dict[str, str]

    @property
    def config(self) -> Path:
        return self.folder / "hornwork.toml"

    def run(
        self, *command: str | Path, stdin: str = "", exit_code: int = 0
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=BUILD_SECONDS,
        )
        assert done.returncode == exit_code, f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    def say(self, command: str, stdin: str = "", exit_code: int = 0) -> str:
        """What a command such as "plugin run -" prints."""
        return self.run("hornwork", *command.split(), stdin=stdin, exit_code=exit_code).stdout

    def report(self, command: str, stdin: str = "", exit_code: int = 0) -> Any:
        return json.loads(self.say(f"--json {command}", stdin, exit_code))

    def mint(self, ticket: object, *flags: str) -> str:
        return self.run("./mint.sh", json.dumps(ticket), *flags).stdout

    def edit(self, old: str, new: str) -> int:
        """Change the configuration, and return the number of the line."""
        before, after = self.config.read_text("utf-8").split(old)
        # The file is watched, so it must appear whole.
        draft = self.config.with_suffix(".draft")
        draft.write_text(before + new + after, "utf-8")
        draft.rename(self.config)
        return before.count("\n") + 1

    def overlay(self, source: Path, *names: str) -> None:
        """Copies get the present time, so that Cargo takes them for changes."""
        for name in names:
            if (source / name).is_dir():
                shutil.copytree(
                    source / name, self.folder / name, dirs_exist_ok=True, copy_function=shutil.copy
                )
            else:
                shutil.copy(source / name, self.folder / name)

    def vet(self) -> None:
        """Test, lint and build a Rust project."""
        assert "... ok" in self.run("./test.sh").stdout
        self.run("cargo", "clippy", "--all-targets", "--", "-D", "warnings")
        self.run("./build.sh")

    def copy(self, parent: Path) -> Self:
        return replace(self, folder=shutil.copytree(self.folder, parent / self.folder.name))

    def forward_to(self, url: str) -> None:
        self.edit(f"http://{SAMPLE_AGENT}/", url)

    @contextmanager
    def serve(self) -> Iterator[str]:
        """Run the proxy on free ports, with all that it prints in serve.log. Gives its URL."""
        port, settings = free_port(), tomllib.loads(self.config.read_text("utf-8"))
        self.edit(settings["listen"]["address"], f"127.0.0.1:{port}")
        self.edit(settings["admin"]["address"], "127.0.0.1:0")
        command = ["hornwork", "serve", "--log-level", "trace"]
        log = self.folder / "serve.log"
        with listening(command, self.env, port, log):
            # The port opens before the proxy is ready.
            deadline = time.monotonic() + PATIENCE_SECONDS
            while "serving on" not in log.read_text("utf-8"):
                assert time.monotonic() < deadline, log.read_text("utf-8")
                time.sleep(0.05)
            yield f"https://127.0.0.1:{port}"
