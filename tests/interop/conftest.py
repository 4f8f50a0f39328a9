import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "fleet", "gateway", "wire", "amp")

from drivers.ammp import AmmpServer  # noqa: E402
from drivers.oauth import AuthorizationServer  # noqa: E402
from drivers.project import Workshop  # noqa: E402
from drivers.servers import EverythingServer, PythonServer  # noqa: E402
from fleet import ARRANGEMENTS, Arrangement, Fleet, Pair  # noqa: E402
from gateway import Gateway, Launch, secret_file  # noqa: E402
from harness import Deployment, binary  # noqa: E402 (must follow the registration)


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def starter(stack: ExitStack, tmp_path: Path) -> Deployment:
    """A deployment with the policy that `init` writes."""
    return Deployment(stack, tmp_path)


@pytest.fixture
def writable(starter: Deployment) -> Deployment:
    """A deployment whose policy also permits CONFIG and EXEC."""
    starter.permit_writes()
    return starter


@pytest.fixture(scope="session")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fleet]:
    """Shared between tests, which is safe because each enrols an agent of its own."""
    with ExitStack() as stack:
        yield Fleet(stack, tmp_path_factory.mktemp("fleet"))


@pytest.fixture(params=ARRANGEMENTS)
def arrangement(request: pytest.FixtureRequest) -> Arrangement:
    chosen: Arrangement = request.param
    return chosen


@pytest.fixture
def pair(stack: ExitStack, fleet: Fleet, arrangement: Arrangement) -> Pair:
    """A newly enrolled agent and its manager, in each arrangement."""
    return fleet.enrol(stack, arrangement)


@pytest.fixture(scope="session")
def everything(tmp_path_factory: pytest.TempPathFactory) -> Iterator[EverythingServer]:
    with ExitStack() as stack:
        yield EverythingServer(stack, tmp_path_factory.mktemp("everything"))


@pytest.fixture(scope="session")
def python_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[PythonServer]:
    """Shared, so `requests()` begins with those of earlier tests."""
    with ExitStack() as stack:
        yield PythonServer(stack, tmp_path_factory.mktemp("python-server"))


@pytest.fixture(scope="session")
def reviewer(tmp_path_factory: pytest.TempPathFactory) -> Iterator[PythonServer]:
    with ExitStack() as stack:
        yield PythonServer(stack, tmp_path_factory.mktemp("reviewer"), "--reviewer")


@pytest.fixture(scope="session")
def ammp(tmp_path_factory: pytest.TempPathFactory) -> Iterator[AmmpServer]:
    """Shared, so its files begin with what earlier tests left."""
    with ExitStack() as stack:
        yield AmmpServer(stack, tmp_path_factory.mktemp("ammp"))


@pytest.fixture
def authorization_server(stack: ExitStack, tmp_path: Path) -> AuthorizationServer:
    return AuthorizationServer(stack, tmp_path / "authorization-server")


@pytest.fixture(scope="session")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("shared")


@pytest.fixture
def launch(stack: ExitStack, tmp_path: Path, shared: Path) -> Launch:
    """Starts the test's one gateway, given a protocol, an upstream URL and flags for `init`."""
    return partial(Gateway, stack, tmp_path, shared)


@pytest.fixture
def mentoring(launch: Launch, ammp: AmmpServer, shared: Path) -> Gateway:
    """The reference AMMP server behind what `init` writes."""
    key_file = secret_file(shared / "mentee.key", ammp.key)
    return launch("ammp", ammp.url, "--upstream-token-file", key_file)


@pytest.fixture(scope="session")
def workshop(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Workshop]:
    workshop = Workshop(tmp_path_factory.mktemp("workshop"))
    shutil.copy(binary(), workshop.binary)
    yield workshop
    # It is large, and pytest keeps the folders of its last runs.
    shutil.rmtree(workshop.home)
