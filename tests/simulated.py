"""Data and models that the tests share."""

import os

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.stats import binom

from pytest_autovi import check, from_predictions


def ols(x, y, **fit):
    return sm.OLS(y, sm.add_constant(x)).fit(**fit)


def homes(rng, n=300, bend=0.0):
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, n),
            "rooms": rng.integers(1, 7, n),
            "city": rng.choice(["Lyon", "Oslo", "Pune"], n),
        }
    )
    curve = bend * ((frame.area - 120) / 46) ** 2
    frame["price"] = 2 * frame.area + 9 * frame.rooms + 10 * (curve + rng.normal(size=n))
    return frame


def price_model(rng, n=300, bend=0.0):
    return smf.ols("price ~ area + rooms + city", homes(rng, n, bend)).fit()


def scored(rng, n, error=lambda X, noise: noise, move=0.0):
    X = pd.DataFrame({"x": rng.normal(move, 1, n), "region": rng.choice([*"abcde"], n)})
    return from_predictions((X.x + error(X, rng.normal(size=n))).rename("y"), X.x, X=X)


def failures(make, runs, **options):
    """How many of `runs` models fail the plain significance test."""
    rng = np.random.default_rng(1 + int(os.environ.get("TEST_SEED", "0")))
    return sum(not check(make(rng), **{"min_severity": "weak", **options}) for _ in range(runs))


def holds_level(make, runs=60, **options):
    """Whether the false alarms are as few as a rate of alpha gives in 1,999 cases of 2,000.

    An alpha of 0.2 is tested, which takes fewer nulls, and tells a doubled rate in fewer runs.
    """
    return failures(make, runs, alpha=0.2, null_draws=19, **options) <= binom.ppf(0.9995, runs, 0.2)


def first(result):
    finding = result.findings[0]
    return finding.pattern, finding.view
