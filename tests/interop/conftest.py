from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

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
