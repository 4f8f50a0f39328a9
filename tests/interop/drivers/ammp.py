"""The reference AMMP server (PyPI `ammp`), offline."""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

from drivers.process import environment, free_port, listening, output, venv

HUMAN_MENTOR = {
    "name": "Hana Mentor",
    "url": "https://mentor.example/hana",
    "contact": "hana@mentor.example",
}


class AmmpServer:
    """Serves the mentor `example` until `stack` closes. All that it writes is under `directory`.

    The mentor answers from the stub backend, always with confidence 0.2. It is given
    `HUMAN_MENTOR`, without which `EscalateToHumanMentor` only fails; escalations go to the log.
    """

    def __init__(self, stack: ExitStack, directory: Path) -> None:
        port = free_port()
        self.origin = f"http://127.0.0.1:{port}"
        self.url = f"{self.origin}/mcp/"
        self.directory = directory
        self.data = directory / "data"
        self.log = directory / "ammp.log"
        self._program = venv("mcp1") / "bin" / "ammp"
        self._env = environment(
            HOME=str(directory),
            # Wide enough that no logged value is wrapped, which would hide it from a search.
            COLUMNS="100000",
            FASTMCP_CHECK_FOR_UPDATES="off",
            FASTMCP_SHOW_SERVER_BANNER="false",
            AMMP_DIR=str(self.data),
            AMMP_ESCALATION_ADAPTER="log",
            AMMP_PUBLIC_URL=self.origin,
            AMMP_REQUIRE_AUTH="true",
        )
        self._install_mentor()
        self.key = self.add_mentee("mentee")
        command = (self._program, "serve", "--host", "127.0.0.1", "--port", str(port))
        stack.enter_context(listening(command, self._env, port, self.log))
        if "backends={example:stub(stub)}" not in self.log.read_text(encoding="utf-8"):
            raise RuntimeError("the mentor's backend is not the stub")

    def add_mentee(self, slug: str) -> str:
        """Return a new bearer key, which works at once."""
        flags = ("--operator", "human:operator", "--runtime", "interop")
        printed = output((self._program, "mentee", "add", slug, *flags), self._env, self.directory)
        key: str = re.findall(r"ammp-[\w-]{43}", printed)[0]
        return key

    def retained(self) -> dict[str, str]:
        """The text of its log and of every other file, by path relative to `directory`."""
        return {
            str(path.relative_to(self.directory)): path.read_text("utf-8", errors="replace")
            for path in self.directory.rglob("*")
            if path.is_file()
        }

    def escalations(self) -> list[dict[str, object]]:
        """The records of the `EscalateToHumanMentor` calls that it accepted."""
        lines = self.retained().get("data/escalations.jsonl", "").split("\n")
        return [json.loads(line) for line in lines if line]

    def _install_mentor(self) -> None:
        (example,) = venv("mcp1").glob("lib/*/site-packages/ammp_mcp/_data/example_mentor")
        settings = shutil.copytree(example, self.data / "mentors" / "example") / "mentor.json"
        mentor = json.loads(settings.read_text(encoding="utf-8"))
        # Without this the backend is a hosted model.
        mentor["backend"] = {"kind": "stub"}
        mentor["human_mentor"] = HUMAN_MENTOR
        settings.write_text(json.dumps(mentor), encoding="utf-8")
