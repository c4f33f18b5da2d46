"""Each cost is what refitting the model, or counting its rows, gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from benchmarks.common import public
from benchmarks.kinds import clustered_noise
from pytest_autovi import check, from_predictions
from pytest_autovi.fits.estimates import Estimates
from pytest_autovi.fits.registry import as_fit


@pytest.fixture
def data(rng):
    z = rng.normal(size=400)
    frame = pd.DataFrame({"z": z, "e": rng.normal(size=400), "firm": np.arange(400) % 40})
    return frame.assign(x=z**2 / 2 + rng.normal(size=400), w=rng.uniform(1, 3, 400))


def cost(result, pattern):
    return next(finding.cost for finding in result.findings if finding.pattern == pattern)


def test_a_wrong_mean_costs_what_the_right_model_gains(data):
    data["y"] = data.x + data.z**2 + data.e
    said = cost(check(smf.ols("y ~ x + z", data).fit()), "non-linearity")
    X = data[["x", "z"]]
    old, new = (
        np.std(data.y - cross_val_predict(LinearRegression(), v, data.y, cv=LeaveOneOut()))
        for v in (X, X.assign(square=data.z**2))
    )
    right = smf.ols("y ~ x + z + I(z ** 2)", data).fit()
    assert said.share == pytest.approx(1 - new / old, abs=0.02)
    assert (said.term, said.after) == ("x", pytest.approx(right.params["x"], abs=0.02))
    assert "judged out of sample, and move the coefficient of x from 1." in str(said)


def test_unequal_spread_costs_the_standard_errors(data):
    model = smf.ols("I(z + e * np.exp(z)) ~ z", data)
    said = cost(check(model.fit(), allow="outliers"), "heteroskedasticity")
    factor = model.fit(cov_type="HC2").bse["z"] / model.fit().bse["z"]
    assert (said.term, said.factor) == ("z", pytest.approx(factor))


def test_dependence_costs_the_standard_errors(data, rng):
    model = smf.ols("y ~ z", data.assign(y=data.z + clustered_noise(rng, data.firm.to_numpy())))
    said = cost(check(model.fit(), groups=data.firm), "dependence")
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": data.firm})
    assert said.factor == pytest.approx((clustered.bse / model.fit().bse)[said.term], rel=0.03)


def test_skew_costs_each_side_of_a_prediction_interval(data):
    model = smf.ols("I(z + np.abs(e)) ~ z", data).fit()
    said, interval = cost(check(model), "non-normality"), model.get_prediction().conf_int(obs=True)
    assert said.below == pytest.approx(np.mean(model.model.endog < interval[:, 0]), abs=0.011)
    assert said.above == pytest.approx(np.mean(model.model.endog > interval[:, 1]), abs=0.011)


def test_outliers_cost_a_coefficient_or_else_the_rmse():
    davis = public("carData::Davis")
    model = smf.ols("weight ~ height", davis).fit()
    [finding, *_] = check(model).findings
    rest = davis.drop(list(finding.rows))
    assert finding.cost.after == pytest.approx(
        smf.ols("weight ~ height", rest).fit().params["height"]
    )
    held_out = check(from_predictions(davis.weight, 1.15 * davis.height - 130))
    assert cost(held_out, "outliers").after < 0.7 * cost(held_out, "outliers").before


@pytest.mark.parametrize(
    "family", [sm.families.Poisson(), sm.families.Gamma(sm.families.links.Log())]
)
def test_a_refit_with_fewer_rows_and_more_columns_is_that_of_statsmodels(data, rng, family):
    data["y"] = 1 + rng.poisson(np.exp(0.2 * data.x + 0.1 * data.z**2))
    fit, rest = as_fit(smf.glm("y ~ x", data, family=family, var_weights=data.w).fit()), data[50:]
    ours = Estimates.of(fit, np.arange(50, 400)).refitted(rest[["z"]].to_numpy() ** 2)
    theirs = smf.glm("y ~ x + I(z ** 2)", rest, family=family, var_weights=rest.w).fit()
    assert ours.values == pytest.approx(theirs.params[:2], abs=1e-3)


def test_a_passing_model_is_told_of_rows_that_decide_a_coefficient():
    result = check(smf.ols("prestige ~ income + education", public("carData::Duncan")).fit())
    [note] = (note for note in result.remarks if note.code == "deciding_rows")
    assert (result.passed, note.rows) == (True, (5, 15))  # the minister and the conductor
    assert "the coefficient of education goes from 0.546 to 0.332" in " ".join(result.notes)


def test_a_passing_model_is_told_of_collinearity_and_a_sound_one_of_nothing(data):
    longley = sm.datasets.longley.load()
    result = check(sm.OLS(longley.endog, sm.add_constant(longley.exog)).fit())
    [note] = (note for note in result.remarks if note.code == "collinear")
    assert (note.term, note.times) == ("GNP", pytest.approx(1788.5**0.5, rel=1e-3))
    assert not check(smf.ols("I(z + e) ~ z + w", data).fit(), alpha=0.001).notes
