"""The test and a fault's own size decide the verdict, whichever module the fault is in."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks import planted
from benchmarks.common import public
from benchmarks.kinds import serial_noise
from pytest_autovi import check, from_predictions, plot_report
from pytest_autovi.arrays import normal_evidence
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults import search
from pytest_autovi.faults.fault import Explanation, Symptom
from tests.simulated import failures, first, ols


class Parity(Detector):
    """A whole fault, which no plot shows: errors that go with whether x is even."""

    name, weights = "the test of parity", (1.0,)

    def __init__(self, severity):
        self.severity = severity

    def tests(self, lineup, null):
        self.signs = self.signs_of(lineup.prepared, lineup.sample.rows)
        yield self

    def signs_of(self, prepared, rows):
        return 1 - 2 * (prepared.fit.X["x1"].values[rows] % 2)

    def score(self, plots):
        return normal_evidence(plots @ self.signs / np.sqrt(plots.shape[1]))[None]

    def explain(self, left):
        gap = 2 * left.errors @ self.signs_of(left.prepared, left.rows) / len(left.rows)
        effect = Fact("parity", "even rows are {gap:n} higher", gap=gap)
        picture = Picture(lambda ax, picture: ax.set_title("Parity"))
        remedy = Fact("parity", "a term for parity")
        symptom = Symptom("parity", 0, effect, remedy, "x1", self.severity, picture=picture)
        return Explanation(0, 0, lambda: left.after(symptom))  # the search sees no evidence


@pytest.mark.parametrize("severity", ["weak", "strong"])
def test_a_fault_in_one_file_fails_a_check_if_it_is_significant_and_large(rng, severity):
    x, noise = np.arange(4000), rng.normal(size=4000)
    model, sound = ols(x, noise + 0.25 * (x % 2 == 0)), ols(x, noise)
    search.FAULTS.append(Parity(severity))
    try:
        result, of_sound = check(model), check(sound, alpha=0.001)
    finally:
        search.FAULTS.pop()
    assert (result.passed, result.severity, of_sound.passed) == (severity == "weak", severity, True)
    gap = model.resid[::2].mean() - model.resid[1::2].mean()
    assert f"even rows are {gap:.3g} higher" in str(result)
    assert "the test of parity did" in str(result)
    assert result.passed or plot_report(result).axes[0].get_title() == "Parity"


@pytest.mark.parametrize("fault", [name for name in planted.FAULTS if name != "none"])
def test_a_fault_planted_in_a_real_design_is_named_first(fault, rng):
    X = public("AER::CASchools")[["income", "english", "expenditure"]]
    X = (X - X.mean()) / X.std()
    assert sum(planted.trial(fault, rng, X)[1] for _ in range(6)) >= 4


def test_true_means_of_very_skewed_amounts_fail_no_more_often_than_alpha():
    def amounts(rng):
        mean = rng.uniform(1, 5, 100)
        return from_predictions(mean * rng.lognormal(-2, 2, 100), mean)

    assert failures(amounts, 300, null_draws=19) <= 23


@pytest.mark.parametrize("count", [40, 100, 150])
def test_gross_values_fail_under_robust_errors_however_many_they_are(rng, count):
    x, noise = rng.normal(size=(2, 1000))
    y = np.where(np.arange(1000) < count, -999, 50 + 5 * x + noise)
    assert check(ols(x, y, cov_type="HC3")).findings[0].effect.count == count


@pytest.mark.parametrize("kind", ["HC3", "median"])
def test_a_spread_that_grows_with_a_skewed_column_is_no_curve(kind):
    def model(rng):
        x = rng.lognormal(size=300)
        y = x + x * rng.normal(size=300)
        return (
            ols(x, y, cov_type="HC3") if kind == "HC3" else sm.QuantReg(y, sm.add_constant(x)).fit()
        )

    assert failures(model, 250, null_draws=19) <= 25


def test_an_index_of_ids_and_dates_serves_as_groups_and_time(rng):
    index = pd.MultiIndex.from_product([[*"abcde"], pd.date_range("2020", periods=80)])
    frame = pd.DataFrame({"x": rng.normal(size=400), "y": serial_noise(rng, 400)}, index)
    assert first(check(smf.ols("y ~ x", frame).fit())) == ("dependence", "time")


def test_a_users_column_may_have_the_name_of_a_view_that_we_derive(rng):
    x, noise = rng.normal(size=(2, 500))
    bounds = np.c_[-1.28 - abs(x) / 99, np.full(500, 1.28)]
    result = check(from_predictions(noise, bounds, interval=0.8, X={"interval width": x}))
    assert {"interval width", "interval width (column)"} <= {*result.views}
