"""docs/plugin-tutorial.md, followed command by command where the checkout cannot be read."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from drivers.process import PATIENCE_SECONDS, free_port
from drivers.project import BUILD_SECONDS, CHECKOUT, SAMPLE_AGENT, Workshop

PAGE = CHECKOUT / "docs" / "plugin-tutorial.md"
LANGUAGES = {"Rust": "src/lib.rs", "Python": "plugin.py", "JavaScript": "plugin.js"}
BACKGROUND = "in another terminal"

PRELUDE = f"""
set -euo pipefail
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
await_line() {{
    local deadline=$((SECONDS + {5 * PATIENCE_SECONDS}))
    until grep -qsE '^(A sample agent is|serving) on ' "$1"; do
        kill -0 $! && ((SECONDS < deadline)) || exit 1
        sleep 0.1
    done
}}
"""


@dataclass(frozen=True)
class Step:
    command: str
    comment: str
    printed: Path


def blocks(part: str, kind: str, language: str) -> list[str]:
    """The lines of a part's code blocks, without those under another language's heading."""
    [text] = (
        text for text in PAGE.read_text("utf-8").split("\n## ") if text.startswith(f"{part}\n")
    )
    others = LANGUAGES.keys() - {language}
    return [
        line
        for section in re.split(r"\n#{3,} ", text)
        if section.partition("\n")[0] not in others
        for block in re.findall(rf"(?s)```{kind}\n(.*?)```", section)
        for line in block.splitlines()
    ]


def unshare() -> list[str]:
    command = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    trial = shlex.join([*command, "mount", "-t", "tmpfs", "empty", str(CHECKOUT)])
    done = subprocess.run(trial, shell=True, capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        pytest.fail(f"hiding the checkout needs a mount namespace, but `{trial}`: {done.stderr}")
    return command


def hide_checkout(tools: Path) -> list[str]:
    """Commands that cover it, keeping only a Node.js that scripts/interop has put there."""
    lines = []
    node = Path(shutil.which("node") or "/").resolve()
    if node.is_relative_to(CHECKOUT):
        tools.mkdir()
        lines.append(shlex.join(["mount", "--bind", str(node.parents[1]), str(tools)]))
        lines.append(f"PATH={shlex.quote(str(tools))}/bin:$PATH")
    return [*lines, shlex.join(["mount", "-t", "tmpfs", "-o", "ro", "empty", str(CHECKOUT)])]


def follow(workshop: Workshop, scratch: Path, part: str, language: str) -> list[Step]:
    """Run a part's commands in one shell. Only the ports differ from the page."""
    home = scratch / "empty"
    home.mkdir()
    agent, listen, admin = (free_port() for _ in range(3))
    ports = f"--agent 127.0.0.1:{agent} --listen 127.0.0.1:{listen} --admin 127.0.0.1:{admin}"
    script = [PRELUDE, *hide_checkout(scratch / "node")]
    listing = scratch / "checkout.txt"
    script.append(f"ls -A {shlex.quote(str(CHECKOUT))} >{shlex.quote(str(listing))}")
    steps = []
    for number, line in enumerate(blocks(part, "sh", language)):
        command, _, comment = (text.strip() for text in line.partition("  # "))
        steps.append(Step(command, comment, scratch / f"{number:02}.txt"))
        log = shlex.quote(str(steps[-1].printed))
        command = command.replace(SAMPLE_AGENT, f"127.0.0.1:{agent}")
        if command.startswith("hornwork plugin new "):
            command += f" {ports}"
        if comment == BACKGROUND:
            script += [f"{command} >{log} 2>&1 &", f"await_line {log}"]
        else:
            expected = int(comment == "refused")
            script += [f"status=0; {{ {command}; }} >{log} 2>&1 || status=$?"]
            script += [f"((status == {expected})) || exit 1"]

    shell = [*unshare(), "bash", "-c", "\n".join(script)]
    with subprocess.Popen(
        shell, cwd=home, env=workshop.environment(), stdin=subprocess.DEVNULL, process_group=0
    ) as process:
        try:
            process.wait(BUILD_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            for step in steps:
                if step.printed.exists():
                    print(f"$ {step.command}\n{step.printed.read_text('utf-8')}")
    assert process.returncode == 0, "the last command shown did not end as the page says"
    assert PAGE.exists()
    assert listing.read_text("utf-8") == "", "the checkout could be read"
    return steps


def printed(steps: list[Step], words: str) -> list[str]:
    return [step.printed.read_text("utf-8") for step in steps if words in step.command]


def verdicts(steps: list[Step]) -> list[str]:
    return re.findall(r"(?m)^verdict +(\w+)$", "".join(printed(steps, "plugin run")))


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_validator(workshop: Workshop, tmp_path: Path, language: str) -> None:
    steps = follow(workshop, tmp_path, "A validator", language)
    assert (tmp_path / "empty" / "ticket" / LANGUAGES[language]).is_file()
    assert verdicts(steps) == ["allowed", "refused"]
    shown = blocks("A validator", "text", language)
    assert shown
    assert [line for line in printed(steps, "plugin run")[0].splitlines() if line in shown] == shown

    denials = ["the evidence denies this" in reply for reply in printed(steps, "samp send")]
    assert denials == [False, True, False, True]
    [agent] = printed(steps, "demo --agent")
    received = [json.loads(text) for text in re.findall(r"(?m)^got (.*)$", agent)]
    assert [
        (pdu["type"], pdu["payload"]["runtime_evidence"]["evidence"]["ticket"]) for pdu in received
    ] == [("exec", "CHG-1"), ("exec", "OPS-2")]


def test_a_protocol(workshop: Workshop, tmp_path: Path) -> None:
    steps = follow(workshop, tmp_path, "A protocol", "Rust")
    assert "action deliver" in printed(steps, "plugin inspect")[0]
    assert verdicts(steps) == ["allowed", "refused", "allowed"]
