"""Engel's 235 household budgets (1857), from statsmodels. One test fails on purpose."""

import numpy as np  # noqa: F401  (the formula uses it)
import statsmodels.api as sm
import statsmodels.formula.api as smf

budgets = sm.datasets.engel.load().data


def test_straight_line(assert_residuals_ok):
    model = smf.ols("foodexp ~ income", budgets).fit()
    assert_residuals_ok(model, alpha=0.05)


def test_logs_with_robust_errors(assert_residuals_ok):
    model = smf.ols("np.log(foodexp) ~ np.log(income)", budgets).fit(cov_type="HC3")
    assert_residuals_ok(model, alpha=0.05)
