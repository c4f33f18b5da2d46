import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pytest_autovi import CannotCheck, Fit, check, from_predictions, from_simulations
from tests.simulated import first, holds_level, homes, scored


def test_a_pipeline_with_text_and_missing_values_is_checked_and_left_unchanged(rng):
    train, test = homes(rng, 3000, 0.8), homes(rng, 500, 0.8)
    test.loc[:4, "rooms"], test["note"], train["note"] = (
        np.nan,
        [f"row {k}" for k in range(500)],
        "",
    )
    steps = make_column_transformer(
        (OneHotEncoder(), ["city"]), (SimpleImputer(), ["area", "rooms"])
    )
    model = make_pipeline(steps, LinearRegression()).fit(train.drop(columns="price"), train.price)
    X = test.drop(columns="price")
    before = pickle.dumps(model), X.copy()
    result = check(model, X, test.price)
    assert first(result) == ("non-linearity", "area")
    assert "identifiers: note" in " ".join(result.notes)
    assert pickle.dumps(model) == before[0]
    assert X.equals(before[1])


def test_a_step_that_works_in_place_does_not_change_the_users_data(rng):
    X, y = rng.normal(5, 1, (100, 2)), rng.normal(size=100)
    model = make_pipeline(StandardScaler(copy=False), LinearRegression()).fit(X.copy(), y)
    before = X.copy()
    check(model, X, y)
    assert (before == X).all()


def test_gradient_boosting_fails_when_it_has_barely_trained(rng):
    frame = homes(rng, 6000).astype({"city": "category"})
    X, y = frame.drop(columns="price"), frame.price
    short, long = (
        lightgbm.LGBMRegressor(n_estimators=k, verbose=-1, n_jobs=1).fit(X[400:], y[400:])
        for k in (10, 120)
    )
    assert check(short, X[:400], y[:400]).findings[0].pattern == "bias"
    assert check(long, X[:400], y[:400], alpha=0.005)


def test_statsmodels_on_new_rows_keeps_its_family_and_ignores_other_columns(rng):
    frame = pd.DataFrame({"x": rng.normal(size=5400), "years": rng.uniform(1, 2, 5400)})
    frame["y"] = rng.poisson(np.exp(1.5 + 0.3 * frame.x) * rng.gamma(3, 1 / 3, 5400))
    frame["log_y"] = np.log1p(frame.y)
    train, test = frame[400:], frame[:400]
    model = smf.glm("y ~ x", train, family=sm.families.Poisson()).fit()
    model.remove_data()
    result = check(model, test, test.y)
    assert (result.findings[0].pattern, result.views) == ("dispersion", ("fitted", "x"))
    with pytest.raises(CannotCheck, match=r"offset or exposure.*from_predictions"):
        check(smf.poisson("y ~ x", train, exposure=train.years).fit(disp=0), test, test.y)


@pytest.mark.parametrize("options", [{}, {"allow": "non-normality"}])
@pytest.mark.parametrize("family", [None, "normal"])
def test_a_constant_bias_fails_with_its_size(rng, family, options):
    x, noise = rng.normal(size=(2, 2000))
    [finding] = check(
        from_predictions(x + 2 + noise - noise.mean(), x, family=family), **options
    ).findings
    assert (finding.pattern, finding.description) == (
        "bias",
        "predictions are 2 too low on average",
    )


def test_a_tilt_fails(rng):
    result = check(scored(rng, 300, lambda X, e: e + 0.5 * X.x))
    assert "rise steadily" in result.findings[0].description


def test_a_bare_predictor_mentions_the_spread_that_a_family_would_fail(rng):
    x = rng.normal(size=1000)
    y = x + np.exp(0.6 * x) * rng.normal(size=1000)
    bare = check(from_predictions(y, x), alpha=0.005)
    assert bare.passed
    assert "held to their mean" in bare.notes[0]
    assert "Not gated: strong heteroskedasticity" in bare.notes[1]
    assert first(check(from_predictions(y, x, family="normal")))[0] == "heteroskedasticity"


@pytest.mark.parametrize("family", [None, "poisson"])
class TestSparseCounts:
    def test_a_perfect_predictor_passes(self, family):
        def make(rng):
            mu = rng.lognormal(-2.5, 0.8, 800)
            return from_predictions(rng.poisson(mu), mu, family=family)

        assert holds_level(make)

    def test_a_claim_rate_that_is_far_off_fails(self, rng, family):
        risk = rng.gamma(4, 0.25, 100_000)
        finding = check(
            from_predictions(rng.poisson(0.05 * risk), 0.035 * risk, family=family)
        ).findings[0]
        assert finding.pattern == "bias"
        assert f"against a predicted {0.035 * risk.mean():.3g}" in finding.description

    def test_two_percent_off_passes_at_two_million_rows(self, rng, family):
        risk = rng.gamma(4, 0.25, 2_000_000)
        assert check(from_predictions(rng.poisson(0.05 * risk), 0.049 * risk, family=family))


def test_every_kind_of_column_gives_the_same_result(rng):
    x, y = rng.normal(size=(2, 100))
    y[3] = np.nan
    expected = check(from_predictions(y, x, X={"x": x}))
    assert expected.n_dropped == 1
    for wrap in (
        list,
        pd.Series,
        pl.Series,
        lambda v: v[:, None],
        lambda v: pd.array(v, "Float64"),
    ):
        assert check(from_predictions(wrap(y), wrap(x), X=pl.DataFrame({"x": x}))) == expected


def test_the_outcome_among_the_features_is_not_a_view(rng):
    frame = homes(rng)
    assert "price" not in check(from_predictions(frame.price, 2 * frame.area, X=frame)).views


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"y_pred": pd.Series(range(20), index=range(19, -1, -1))}, "different indexes"),
        ({"y_pred": np.ones(19)}, "20 rows, but y_pred has 19"),
        ({"y_pred": np.ones((20, 2))}, "an outcome each"),
        ({"y_pred": ["cat"] * 20}, "must hold numbers, but holds a str at position 0"),
        ({"y_pred": [np.inf] * 20}, "must be finite"),
        ({"y_pred": [1.0] * 5 + [np.nan] * 15}, "Only 5 of the 20"),
        ({"y_pred": -np.ones(20), "family": "poisson"}, "predictions of 0 or more"),
        ({"y_pred": np.ones(20), "family": "binomial"}, "outcomes from 0 to 1"),
        ({"y_pred": np.ones(20), "family": "poison"}, "Did you mean 'poisson'"),
        ({"y_pred": np.ones(20), "weights": np.zeros(20)}, "weights must be above 0"),
    ],
)
def test_columns_that_do_not_belong_together_are_refused(arguments, why):
    with pytest.raises(CannotCheck, match=why):
        check(from_predictions(pd.Series(range(20)), **arguments))


def test_simulations_refuse_an_alpha_that_they_cannot_reach(rng):
    y, *drawn = rng.normal(size=(50, 60))
    with pytest.raises(CannotCheck, match="at least 99 null draws, but the model brings 49"):
        check(from_simulations(y, np.zeros(60), simulations=drawn), alpha=0.01)
    with pytest.raises(CannotCheck, match="Transpose"):
        from_simulations(y, np.zeros(60), simulations=np.transpose(drawn))


def test_simulated_counts_with_many_ties_hold_the_level():
    def make(rng):
        mu = rng.uniform(0.1, 1, 200)
        return from_simulations(rng.poisson(mu), mu, simulations=rng.poisson(mu, (99, 200)))

    assert holds_level(make)


def test_a_users_fit_is_held_to_its_own_nulls(rng):
    def make(rng):
        skewed = lambda rng, count: rng.exponential(size=(count, 200)) - 1  # noqa: E731
        return Fit(fitted=rng.normal(size=200), resid=skewed(rng, 1)[0], nulls=skewed)

    assert holds_level(make)
    fit = make(rng)
    assert not check(Fit(fitted=fit.fitted, resid=fit.resid))
    with pytest.raises(CannotCheck, match="shape"):
        check(Fit(fitted=fit.fitted, resid=fit.resid, nulls=lambda rng, count: np.zeros(200)))
    with pytest.raises(CannotCheck, match="refit"):
        check(fit, boot_draws=5)


@pytest.mark.parametrize("predicted", [0, 1e-6, 0.001, 0.02, 1])
def test_grossly_wrong_probabilities_fail(rng, predicted):
    result = check(from_predictions(rng.random(300) < 0.2, np.full(300, predicted)))
    assert result.findings[0].pattern == "bias"


def test_class_labels_are_refused(rng):
    with pytest.raises(CannotCheck, match="class labels"):
        check(from_predictions(*rng.integers(0, 2, (2, 100))))


def test_new_rows_of_a_transformed_outcome(rng):
    model = smf.ols("np.log(price) ~ np.log(area) + rooms", homes(rng)).fit()
    new = homes(rng).set_axis([0, 1] * 150)
    new.iloc[:7, 0] = np.nan
    assert check(model, new, np.log(new.price)).n_dropped == 7
    with pytest.raises(CannotCheck, match=r"Pass np.log\(price\) as y"):
        check(model, new, new.price)
