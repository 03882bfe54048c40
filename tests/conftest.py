import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

# Property tests are seeded, and a busy machine must not fail them.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes")


def pytest_collection_modifyitems(config, items):
    if not config.option.slow:
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="takes minutes: give --slow"))


def pytest_make_parametrize_id(val, argname):
    # Packed bytes may hold the time, and xdist's workers must agree on every id.
    return argname if isinstance(val, bytes) else None
