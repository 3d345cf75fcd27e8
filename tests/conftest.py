import os
from pathlib import Path

import pytest

pytest_plugins = [
    "tests.support.model",
    "tests.support.postgres",
]


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference tools, which is not part of the project."""
    if not (folder := os.environ.get("BALLOTBANK_SHARED")):
        pytest.skip("BALLOTBANK_SHARED is not set")
    return Path(folder).resolve()
