import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import (
    HuberRegressor,
    LinearRegression,
    RidgeClassifier,
)

from pytest_autovi import CannotCheck, check

_rng = np.random.default_rng(0)
X = sm.add_constant(_rng.normal(size=60))
y = X[:, 1] + _rng.normal(size=60)
groups = np.arange(60) % 10


def emptied():
    results = sm.OLS(y, X).fit()
    results.remove_data()
    return results


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (lambda: ["a model"], "A str can't be checked"),
        (lambda: [sm.OLS(y, X)], "OLS isn't fitted"),
        (lambda: [sm.OLS(X @ [1, 2], X).fit()], "exact"),
        (lambda: [sm.OLS(np.full(60, 0.1), X).fit()], "exact"),
        (lambda: [sm.OLS(y[:5], X[:5]).fit()], "Too few rows"),
        (lambda: [sm.OLS(y[:10], _rng.normal(size=(10, 8))).fit()], "10 rows and 8 coefficients"),
        (lambda: [sm.OLS(np.r_[np.nan, y[1:]], X).fit()], "missing='drop'"),
        (lambda: [emptied()], "needs X and y"),
        (lambda: [sm.OLS(y, X).fit(), X], "no labels"),
        (lambda: [sm.OLS(y, X).fit_regularized(alpha=0.1)], "regularized.*held-out"),
        (lambda: [sm.OLS(y, X).fit_regularized(alpha=0.1, refit=True)], "regularized"),
        (lambda: [sm.OLS(np.c_[y, y], X).fit()], "several outputs"),
        (lambda: [sm.RLM(y, X).fit()], "RLM is a robust"),
        (
            lambda: [sm.RecursiveLS(y, X).fit()],
            "not supported.*from_simulations",
        ),
        (
            lambda: [sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": groups % 4})],
            "Too few clusters: there are in effect 4",
        ),
        (lambda: [LinearRegression().fit(X, y)], "needs X and y"),
        (lambda: [LinearRegression(), X, y], "must be fitted"),
        (lambda: [LinearRegression().fit(X, np.c_[y, y]), X, y], "need an outcome each"),
        (lambda: [RidgeClassifier().fit(X, y > 0), X, y > 0], "classifier.*predict_proba"),
        (lambda: [HuberRegressor().fit(X, y), X, y], "robust"),
    ],
)
def test_what_cannot_be_checked_is_refused_by_name(arguments, why):
    with pytest.raises(CannotCheck, match=why):
        check(*arguments())


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"alpha": 0}, "alpha must be a number"),
        ({"alpha": float("nan")}, "alpha must be a number"),
        ({"alpha": 0.01, "null_draws": 50}, "could never fail. Use 99"),
        ({"allow": "heteroscedasticity"}, "Did you mean 'heteroskedasticity'"),
        ({"allow": "non-linearity"}, "baseline"),
        ({"against": "x2"}, "no view 'x2'"),
        ({"against": []}, "names no view"),
        ({"min_severity": "high"}, "min_severity can't be"),
        ({"family": "poisson"}, "own assumptions"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"extra": {"t": range(59)}}, "59 rows"),
    ],
)
def test_a_wrong_option_is_named(options, why):
    with pytest.raises(CannotCheck, match=why):
        check(sm.OLS(y, X).fit(), **options)


@pytest.mark.parametrize("model", [emptied, lambda: sm.OLS(y, X).fit_regularized(alpha=0.01)])
def test_the_held_out_route_works(model):
    assert check(model(), X, y + 3).findings[0].pattern == "bias"
