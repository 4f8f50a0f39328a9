"""The official conformance suite passes through the proxy every check that it passes directly."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from drivers.conformance import run_conformance
from drivers.servers import EverythingServer, PythonServer
from gateway import Launch


@pytest.mark.parametrize(
    ("server", "revision", "at_least"),
    [
        (PythonServer, "2025-11-25", 80),
        (PythonServer, "2026-07-28", 160),
        (EverythingServer, "2025-11-25", 45),
    ],
)
def test_no_check_is_lost_to_the_proxy(
    stack: ExitStack,
    tmp_path: Path,
    launch: Launch,
    server: type[PythonServer | EverythingServer],
    revision: str,
    at_least: int,
) -> None:
    # A server each, so that neither run sees the other's notifications.
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_conformance, server(stack, tmp_path / "alone").url, revision)
        gateway = launch("mcp", server(stack, tmp_path / "behind").url)
        proxied = run_conformance(
            gateway.url, revision, ca_file=gateway.ca_file, token=gateway.token
        )
        direct = running.result()

    for way, checks in (("directly", direct), ("through the proxy", proxied)):
        print(f"{len(checks.passed)} passed and {len(checks.failed)} failed {way}")
    assert len(direct.passed) >= at_least, direct.failed
    lost = {name: proxied.failed.get(name, "not run") for name in direct.passed - proxied.passed}
    assert not lost, "\n".join(f"{name}: {why}" for name, why in sorted(lost.items()))
