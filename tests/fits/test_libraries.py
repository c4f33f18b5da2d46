"""Other libraries' objects are read as their own source defines them."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from sklearn import compose, dummy, ensemble, linear_model, model_selection, pipeline, svm
from sklearn.frozen import FrozenEstimator

from pytest_autovi import CannotCheck, check
from pytest_autovi.fits.kinds.objectives import objective_of
from tests.simulated import first, homes

POISSON = sm.families.Poisson()
TABLES = [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("list")]


def counts(rng, spread=1e-3):
    frame = pd.DataFrame({"x": rng.uniform(1, 5, 1000)})
    return frame.assign(y=rng.poisson(rng.gamma(np.exp(3 + 0.3 * frame.x) / spread, spread)))


def test_a_native_booster_takes_a_dmatrix_or_a_frame(rng):
    frame = homes(rng, 900).astype({"city": "category"})
    X, y = frame.drop(columns="price"), frame.price + 60 * (np.arange(900) < 300) * frame.rooms
    X.loc[:20, "area"] = np.nan
    booster = xgboost.train(
        {"nthread": 1}, xgboost.DMatrix(X[300:], y[300:], enable_categorical=True)
    )
    new = xgboost.DMatrix(X[:300], enable_categorical=True)
    results = [check(booster, rows, y[:300]) for rows in (new, new, X[:300])]
    assert {first(result) for result in results} <= {("bias", "rooms"), ("bias", "fitted")}
    assert {result.views for result in results} == {("fitted", "area", "rooms", "city")}


@pytest.mark.parametrize("table", TABLES)
def test_any_table_gives_the_pandas_result_on_new_rows(rng, table):
    model = smf.ols("np.log(price) ~ np.log(area) + rooms + city", homes(rng)).fit()
    new = homes(rng).set_axis(range(500, 800))
    expected = check(model, new, np.log(new.price))
    assert check(model, table(new.reset_index(drop=True)), np.log(new.price)) == expected
    assert "price" not in expected.views


@pytest.mark.skipif(sm.__version__ < "0.15", reason="Polars frames came with statsmodels 0.15")
def test_a_spline_on_a_polars_frame_is_one_view(rng):
    model = smf.ols("price ~ bs(area, df=4) + city", pl.from_pandas(homes(rng))).fit()
    assert set(check(model).views) == {"fitted", "area", "city"}


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes")])
def test_a_boolean_or_text_outcome_keeps_its_meaning_on_new_rows(rng, labels):
    frame = pd.DataFrame({"x": rng.uniform(1, 5, 4000)})
    frame["y"] = np.array(labels)[1 * (rng.random(4000) < 1 / (1 + np.exp(3 - frame.x)))]
    model = smf.glm("y ~ x", frame[400:], family=sm.families.Binomial()).fit()
    assert check(model, frame[:400], frame.y[:400], alpha=0.005)
    with pytest.raises(CannotCheck, match="holds other values"):
        check(model, frame[:400], ["maybe"] * 400)


def test_a_quasi_fit_stays_quasi_after_a_later_fit(rng):
    model = smf.glm("y ~ x", counts(rng, 3), family=POISSON)
    quasi, plain = model.fit(scale="X2"), model.fit()
    assert check(quasi, alpha=0.005)
    model.fit(scale="X2")
    assert not check(plain)


def test_an_overridden_variance_is_honoured(rng):
    frame = pd.DataFrame({"x": rng.uniform(1, 5, 1000)})
    frame["y"] = np.exp(frame.x) * rng.gamma(4, 0.25, 1000)
    family = sm.families.Gaussian(sm.families.links.Log())
    family.variance = sm.families.varfuncs.mu_squared
    assert check(smf.glm("y ~ x", frame, family=family).fit(), alpha=0.005)


def test_unfinished_and_penalised_fits_are_refused(rng):
    frame = counts(rng).assign(g=np.arange(1000) % 10)
    glm = smf.glm("y ~ x", frame, family=POISSON)
    mixed = sm.MixedLM((frame.y + 9 * frame.g).to_numpy(), glm.exog, frame.g.to_numpy())
    for fit, why in [
        (glm.fit(method="lbfgs", maxiter=1, max_start_irls=0), "did not converge"),
        (mixed.fit(method="nm", maxiter=1), "did not converge"),
        (mixed.fit_regularized(alpha=1), "regularized"),
    ]:
        with pytest.raises(CannotCheck, match=why):
            check(fit)


def test_weights_are_not_dropped_on_new_rows(rng):
    frame = homes(rng)
    model = smf.wls("price ~ area", frame, weights=frame.rooms).fit()
    with pytest.raises(CannotCheck, match="has weights"):
        check(model, frame, frame.price, family="normal")


def quantile():
    return ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=2)


def lgbm(**params):
    return lightgbm.LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1, **params)


@pytest.mark.filterwarnings("ignore:Found 'application'")
@pytest.mark.parametrize(
    ("make", "level", "robust"),
    [
        (lambda: ensemble.BaggingRegressor(quantile(), 2), 0.8, False),
        (lambda: compose.TransformedTargetRegressor(quantile()), 0.8, False),
        (lambda: pipeline.make_pipeline(linear_model.QuantileRegressor(quantile=0.3)), 0.3, False),
        (lambda: model_selection.GridSearchCV(quantile(), {"alpha": [0.6]}, cv=2), 0.6, False),
        (lambda: dummy.DummyRegressor(strategy="median"), 0.5, False),
        (lambda: lgbm(application="quantile", alpha=0.7), 0.7, False),
        (lambda: lgbm(objective="l1"), 0.5, False),
        (
            lambda: xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9),
            0.9,
            False,
        ),
        (lambda: lgbm(objective="fair"), None, True),
        (svm.SVR, None, True),
        (linear_model.HuberRegressor, None, True),
        (lambda: ensemble.VotingRegressor([("a", quantile()), ("b", lgbm())]), None, True),
        (lambda: ensemble.StackingRegressor([("a", quantile())], cv=2), None, False),
        (lambda: ensemble.RandomForestRegressor(2), None, False),
        (linear_model.Ridge, None, False),
        (lgbm, None, False),
    ],
)
def test_the_objective_is_read_through_wrappers(rng, make, level, robust):
    model = make().fit(rng.normal(size=(60, 2)), rng.normal(size=60))
    for objective in map(objective_of, (model, FrozenEstimator(model))):
        assert (objective.quantile, bool(objective.robust_loss)) == (level, robust)


def test_a_ranker_is_refused(rng):
    X, y = rng.normal(size=(60, 2)), rng.integers(0, 3, 60)
    with pytest.raises(CannotCheck, match="predicts scores"):
        check(lightgbm.LGBMRanker(n_estimators=2, verbose=-1).fit(X, y, group=[30, 30]), X, y)
