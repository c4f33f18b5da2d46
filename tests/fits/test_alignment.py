"""Columns and rows are matched by name and label, and none is dropped in silence."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.api as sm
import xgboost
from linearmodels import PanelOLS
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import QuantileRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.kinds import serial_noise
from pytest_autovi import CannotCheck, check
from pytest_autovi.fits.kinds.objectives import objective_of

COLUMNS = ["a", "b c"]


@pytest.fixture
def rows(rng):
    frame = pd.DataFrame(rng.normal(size=(600, 2)), pd.date_range("2024", periods=600), COLUMNS)
    return frame.assign(y=3 * frame.a - frame["b c"] + serial_noise(rng, 600, 0.5))


@pytest.fixture
def panel(rng):
    frame = pd.DataFrame({"x": rng.normal(size=600), "z": rng.normal(size=600)})
    frame = frame.assign(g=np.arange(600) % 40, t=np.arange(600) // 40)
    return frame.assign(y=np.exp(3 + frame.x / 2 + frame.z / 2 + rng.normal(0, 0.2, 600)))


@pytest.mark.parametrize(
    "fitted",
    [
        lambda X, y: sm.OLS(y, X).fit(),
        lambda X, y: sm.GLM(y, X).fit(),
        lambda X, y: sm.GLSAR(y, X, rho=1).iterative_fit(3),
        lambda X, y: sm.tsa.ARIMA(y, X, (1, 0, 0)).fit(),
        lambda X, y: sm.tsa.AutoReg(y, 1, exog=X).fit(),
        lambda X, y: lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1).fit(X, y),
        lambda X, y: make_pipeline(lightgbm.LGBMRegressor(verbose=-1, n_jobs=1)).fit(X, y),
        lambda X, y: TransformedTargetRegressor(lightgbm.LGBMRegressor(verbose=-1)).fit(X, y),
        lambda X, y: xgboost.XGBRegressor(n_estimators=9, n_jobs=1).fit(X, y),
        lambda X, y: lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y), 9),
    ],
)
def test_held_out_columns_are_matched_by_name(rows, fitted):
    model, new = fitted(rows[COLUMNS][:400], rows.y[:400]), rows[400:]
    straight, swapped = (check(model, new[c], new.y).metrics for c in (COLUMNS, COLUMNS[::-1]))
    assert swapped == pytest.approx(straight)
    with pytest.raises(CannotCheck, match="has no column 'a'"):
        check(model, new[COLUMNS].rename(columns={"a": "other"}), new.y)


@pytest.mark.parametrize("taken", [slice(410, 600), slice(399, 600), slice(599, 399, -1)])
def test_a_series_is_continued_only_by_the_rows_that_follow_it(rows, taken):
    model = sm.tsa.ARIMA(rows.y[:400], order=(1, 0, 0)).fit()
    with pytest.raises(CannotCheck, match="follow the fitted ones"):
        check(model, None, rows.y[taken])


def test_every_held_out_row_of_a_differenced_series_counts(rng):
    y = 100 + np.cumsum(rng.normal(size=288))
    result = check(sm.tsa.ARIMA(y[:240], order=(0, 1, 0)).fit(), None, y[240:] + 500)
    assert (result.n, result.passed) == (48, False)


def test_autoreg_allows_what_its_standard_errors_allow(rng):
    model = sm.tsa.AutoReg(np.convolve(rng.normal(size=900), [1, 0.9, 0.8], "valid"), 1)
    for kind in ("nonrobust", "HC1", "HC3"):
        assert check(model.fit(cov_type=kind)).findings[0].pattern == "dependence"
    assert check(model.fit(cov_type="HAC", cov_kwds={"maxlags": 5}), alpha=0.01)


def test_feols_lines_up_only_columns_in_its_own_order(panel):
    shuffled = panel.sample(frac=1, random_state=0)
    model = pyfixest.feols("log(y) ~ x | g", shuffled)
    for z in (shuffled.z, shuffled.z.to_numpy()):
        assert check(model, extra={"z": z}).findings[0].view == "z"
    for z in (panel.z, panel.z.rename("other")):
        with pytest.raises(CannotCheck, match="keeps no row labels"):
            check(model, extra={"z": z})


def test_a_shuffled_column_is_not_lined_up_with_a_model_of_arrays(panel):
    model = sm.OLS(panel.y.to_numpy(), panel[["x"]].to_numpy()).fit()
    with pytest.raises(CannotCheck, match="has been shuffled"):
        check(model, extra=panel[["z"]].sample(frac=1, random_state=0))


def test_a_falling_transform_turns_a_quantile_round(panel):
    model = TransformedTargetRegressor(
        QuantileRegressor(quantile=0.2), func=np.negative, inverse_func=np.negative
    )
    assert objective_of(model.fit(panel[["x"]], panel.y)).quantile == 0.8


def test_a_model_of_logs_is_not_given_the_raw_outcome(panel):
    indexed = panel.set_index(["g", "t"])
    for model, X in [
        (pyfixest.feols("log(y) ~ x | g", panel), panel),
        (sm.OLS.from_formula("I(y - 9 * t) ~ x", panel).fit(), panel),
        (PanelOLS.from_formula("np.log(y) ~ x + EntityEffects", indexed).fit(), indexed),
    ]:
        with pytest.raises(CannotCheck, match="y looks like plain y"):
            check(model, X, X.y)


@pytest.mark.parametrize(
    ("loss", "level", "robust"),
    [
        ("RMSE", None, False),
        ("Poisson", None, False),
        ("MAE", 0.5, False),
        ("Quantile:alpha=0.9", 0.9, False),
        ("Expectile:alpha=0.7", None, True),
    ],
)
def test_catboost_is_held_to_its_loss(panel, loss, level, robust):
    model = catboost.CatBoostRegressor(3, loss_function=loss, verbose=0, allow_writing_files=False)
    objective = objective_of(model.fit(panel[["x"]], panel.y))
    assert (objective.quantile, bool(objective.robust_loss)) == (level, robust)


def test_odd_fits_get_a_verdict(rows, panel):
    hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
    assert check(sm.GLSAR(rows.y, rows[COLUMNS], rho=1).iterative_fit(4, **hac)).n == 599
    assert check(pyfixest.feols("y ~ 1 | g", panel)).n == 600


def test_what_cannot_be_read_is_refused_by_name(rows, panel):
    X, y = rows[COLUMNS], rows.y
    folds = lightgbm.cv(
        {"verbose": -1}, lightgbm.Dataset(X, y), 2, nfold=2, stratified=False, return_cvbooster=True
    )
    indexed = panel.assign(c=pd.Categorical(panel.t % 3)).set_index(["g", "t"])
    by_arrays = PanelOLS(indexed.y, indexed[["x", "c"]], entity_effects=True).fit()
    damaged = sm.OLS(y, X).fit()
    damaged.model.exog = np.ones((2, 5))
    for arguments, why in [
        ((folds["cvbooster"], X, y), "one model for each fold"),
        ((by_arrays, indexed[["x", "c"]], indexed.y), "has no column 'c.1'"),
        ((sm.tsa.ARIMA(y, order=(1, 0, 0)).fit(low_memory=True),), "low_memory"),
        ((damaged,), "can't be read"),
    ]:
        with pytest.raises(CannotCheck, match=why):
            check(*arguments)
