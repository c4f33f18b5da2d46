import os

import numpy as np
import pytest
from hypothesis import settings

SEED = int(os.environ.get("TEST_SEED", "0"))  # the tests must pass with any

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _outside_ci(monkeypatch):
    """Inner pytest runs must not write to the summary of the job that runs these tests."""
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE", "WORKSPACE", "CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each would compile anew


@pytest.fixture
def rng():
    return np.random.default_rng(SEED)


@pytest.fixture(scope="module")
def browser():
    from tests.browser import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("there is no Chromium on the PATH")
    with chromium() as browser:
        yield browser
