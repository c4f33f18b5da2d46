import json
import sys

import pytest

# pytester restores sys.modules after each run, and extension modules can't be imported twice.
import pytest_autovi.files.models
import pytest_autovi.reports.page  # noqa: F401

MODELS = """
import numpy as np
from pytest_autovi import from_predictions, from_residuals

def model(bend=0.0, n=300, name="area"):
    x, noise = np.random.default_rng(1).normal(size=(2, n))
    y = x + bend * x**2 + noise
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    return from_residuals(fitted=fitted, resid=y - fitted, X={name: x})

def scored(bias=0.0):
    x, noise = np.random.default_rng(1).normal(size=(2, 600))
    return from_predictions(x + bias + noise, x)
"""


@pytest.fixture
def project(pytester, monkeypatch):
    """A project whose tests can import `models`."""
    pytester.makepyfile(models=MODELS)
    pytester.syspathinsert()
    pytester.checks = lambda folder="autovi-results": json.loads(
        (pytester.path / folder / "results.json").read_text()
    )["checks"]
    run = pytester.runpytest

    def runpytest(*args):
        """Keep the libraries that a run loads."""
        loaded = {}

        class Keeper:
            def pytest_unconfigure(self):
                loaded.update(sys.modules)

        result = run(*args, "-W", "ignore::pytest.PytestAssertRewriteWarning", plugins=[Keeper()])
        sys.modules.update(
            {k: m for k, m in loaded.items() if "site-packages" in str(getattr(m, "__file__", ""))}
        )
        return result

    monkeypatch.setattr(pytester, "runpytest", runpytest)
    return pytester


@pytest.fixture(params=["serial", "xdist"])
def workers(request):
    return ["-n", "2"] if request.param == "xdist" else []
