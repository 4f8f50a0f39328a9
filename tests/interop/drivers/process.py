"""Finds the programs that scripts/interop installed, and runs them."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

SUITE = Path(__file__).resolve().parents[1]
TARGET = SUITE.parents[1] / "target"
NPM = TARGET / "interop-npm"
# A copy of ../node/src, made by scripts/interop so that its imports find node_modules.
SCRIPTS = NPM / "src"
NODE = NPM / "node"
PATIENCE_SECONDS = 60

Command = Sequence[str | Path]


def venv(name: str) -> Path:
    return TARGET / f"interop-venv-{name}"


def environment(**variables: str) -> dict[str, str]:
    """Only PATH is inherited, so the user's keys, proxies and settings reach no child."""
    return {"PATH": os.environ["PATH"], "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", **variables}


def node_trust(ca_file: Path | None) -> dict[str, str]:
    return {"NODE_EXTRA_CA_CERTS": str(ca_file)} if ca_file else {}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def output(command: Command, env: Mapping[str, str], cwd: Path = SUITE, stdin: str = "") -> str:
    """Run a command that must succeed, and return its standard output."""
    done = subprocess.run(
        command,
        env=env,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=2 * PATIENCE_SECONDS,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed\n{done.stdout}\n{done.stderr}")
    return done.stdout


@contextmanager
def listening(command: Command, env: Mapping[str, str], port: int, log: Path) -> Iterator[None]:
    """Run a server in the folder of `log`, which gets both its outputs. Waits for `port`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("ab") as sink,
        subprocess.Popen(
            command, env=env, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        ) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not _accepts(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command} did not start\n{log.read_text('utf-8')}")
                time.sleep(0.05)
            yield
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
