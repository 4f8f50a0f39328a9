from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "fleet")

from fleet import ARRANGEMENTS, Arrangement, Fleet, Pair  # noqa: E402
from harness import Deployment  # noqa: E402 (must follow the registration)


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
