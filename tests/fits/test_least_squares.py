import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from pytest_autovi import CannotCheck, check, from_residuals, null_residuals
from tests.simulated import first, holds_level, homes, ols, price_model


def fan(rng, weighted):
    x = rng.uniform(1, 10, 300)
    return sm.WLS(x + x * rng.normal(size=300), sm.add_constant(x), x ** (-2.0 * weighted)).fit()


def serial(rng):
    sigma = 0.8 ** np.abs(np.subtract.outer(np.arange(120), np.arange(120)))
    x = rng.normal(size=120)
    return sm.GLS(
        x + np.linalg.cholesky(sigma) @ rng.normal(size=120), sm.add_constant(x), sigma
    ).fit()


CORRECT = {
    "formula": price_model,
    "weights": lambda rng: fan(rng, True),
    "GLS": serial,
    "no intercept": lambda rng: smf.ols("price ~ 0 + area + rooms", homes(rng)).fit(),
    "rank deficient": lambda rng: smf.ols("price ~ area + I(2 * area) + rooms", homes(rng)).fit(),
    "intercept only": lambda rng: sm.OLS(rng.normal(size=80), np.ones(80)).fit(),
    "20 rows": lambda rng: ols(rng.normal(size=20), rng.normal(size=20)),
    "leverage": lambda rng: ols(rng.standard_cauchy(60) ** 3, rng.normal(size=60)),
    "wide": lambda rng: ols(rng.normal(size=(30, 20)), rng.normal(size=30)),
    "rows fitted exactly": lambda rng: ols(np.eye(80)[:, :30], rng.normal(size=80)),
}


@pytest.mark.parametrize("name", CORRECT)
def test_correct_models_hold_the_level(name):
    assert holds_level(CORRECT[name])


def test_a_fan_without_its_weights_fails(rng):
    assert first(check(fan(rng, False))) == ("heteroskedasticity", "x1")


def test_nulls_are_rotations_of_the_residuals(rng):
    model = fan(rng, True)
    nulls = null_residuals(model, draws=3)[".resid"].to_numpy().reshape(3, -1)
    assert nulls @ model.model.wexog == pytest.approx(0, abs=1e-4)
    assert (nulls**2).sum(axis=1) == pytest.approx(model.ssr, rel=1e-4)


def test_missing_rows_are_counted_and_extra_is_aligned_by_index(rng):
    frame = homes(rng, 200)
    frame["age"] = rng.uniform(0, 50, 200)
    frame["price"] += frame.age
    frame.loc[:14, "area"] = np.nan
    shuffled = frame.sample(frac=1, random_state=0)
    model = smf.ols("price ~ area + rooms + city", shuffled).fit()
    for extra in (frame[["age"]], shuffled.age, {"age": shuffled.age.to_numpy()}):
        result = check(model, extra=extra)
        assert (result.n, result.n_dropped, result.view) == (185, 15, "age")
    with pytest.raises(CannotCheck, match="index of 'age'"):
        check(model, extra=frame[["age"]].iloc[:100])


def test_rows_of_zero_weight_are_left_out(rng):
    x, weights = rng.normal(size=100), np.arange(100) >= 10
    y = np.where(weights, x + rng.normal(size=100), 1e6)
    result = check(sm.WLS(y, sm.add_constant(x), weights * 1.0).fit(), alpha=0.001)
    assert (result.passed, result.n) == (True, 90)


def test_views_take_the_users_names_whatever_the_formula_does(rng):
    frame = homes(rng).rename(columns={"rooms": "room count"})
    formula = "price ~ np.log(area) + bs(area, df=4) + C(Q('room count')) + city:area"
    assert set(check(smf.ols(formula, frame).fit()).views) == {
        "fitted",
        "area",
        "room count",
        "city",
    }


@pytest.mark.parametrize("outcome", ["price", "I(-price)"])
def test_a_frame_changed_after_the_fit_is_not_trusted(rng, outcome):
    frame = homes(rng, bend=1)
    model = smf.ols(f"{outcome} ~ I(area / 2) + rooms + city", frame).fit()
    for name, column in frame.sort_values("rooms", ignore_index=True).items():
        frame[name] = column
    result = check(model)
    assert first(result) == ("non-linearity", "I(area / 2)")
    assert "city" in result.views


def test_a_pickled_model_is_checked_from_its_stored_design(rng):
    def halved(values):
        return values / 2

    model = smf.ols("price ~ halved(area) + rooms", homes(rng, bend=1)).fit()
    loaded = pickle.loads(pickle.dumps(model))
    del halved
    assert first(check(loaded)) == ("non-linearity", "area")


def test_memory_grows_with_the_rows_not_their_square(rng):
    model = ols(rng.normal(size=50_000), rng.normal(size=50_000))
    tracemalloc.start()
    check(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_residuals_from_elsewhere_match_the_model_itself(rng):
    frame = homes(rng, bend=0.6)
    model = smf.ols("price ~ area + rooms + city", frame).fit()
    fit = from_residuals(
        fitted=model.fittedvalues.round(3),
        resid=model.resid.round(3),
        X=frame.drop(columns="price"),
    )
    assert first(check(fit)) == first(check(model)) == ("non-linearity", "area")


def test_a_column_that_the_fit_left_out_shows_its_trend(rng):
    x, left_out, noise = rng.normal(size=(3, 300))
    model = ols(x, x + left_out + noise)
    fit = from_residuals(
        fitted=model.fittedvalues, resid=model.resid, X=pd.DataFrame({"x": x, "z": left_out})
    )
    assert first(check(fit)) == ("bias", "z")


def test_the_outcome_is_never_an_extra_view(rng):
    frame = homes(rng)
    model = smf.ols("np.log(price) ~ area", frame).fit()
    assert set(check(model, extra=frame).views) == {"fitted", "area", "rooms", "city"}
