import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

# Property tests are seeded, and a busy machine must not fail them.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
