"""Shared test policy: `make test` skips what is slow or absent, and `make test FULL=1` requires all of it."""

import pytest
from hypothesis import HealthCheck, settings
from support import FULL, RIG, absent

# The seed alone does not fix the examples: see strategies.py.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    slow = [] if FULL else [item for item in items if item.get_closest_marker("slow")]
    if slow:
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No test reads or fills the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def rig():
    """The folder of recorded runs."""
    if not RIG.is_dir():
        absent("the recorded runs are not at ../shared/rig")
    return RIG
