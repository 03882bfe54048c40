import contextlib

import pytest
from running.lab import Lab


@pytest.fixture
def lab(tmp_path):
    with contextlib.closing(Lab(tmp_path)) as made:
        yield made


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """For tests that can share one runner, and so its launchers."""
    with contextlib.closing(Lab(tmp_path_factory.mktemp("lab"))) as made:
        yield made
