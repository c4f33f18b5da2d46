"""Each detector catches a fault that the others miss, and all share one alpha."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks import dependence
from benchmarks.kinds import serial_noise
from pytest_autovi import CannotCheck, check, from_predictions
from pytest_autovi.data.columns import Variable
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.detectors.plots import ResidualPlots
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.lineup.max_t import max_t
from pytest_autovi.options import Options
from pytest_autovi.views.view import View
from pytest_autovi.vision.network import network
from pytest_autovi.vision.plots import Shown
from tests.simulated import first, holds_level, ols


class Given(Detector):
    def __init__(self, *weights):
        self.weights = weights

    def score(self, plots):
        return plots.T


def p_value(real, draw, *weights):
    return max_t([Lineup(np.array(real), draw, [Given(*weights)])], Options(null_draws=999)).p_value


def test_a_statistic_whose_nulls_run_high_does_not_swamp_another(rng):
    def draw(count):
        return rng.exponential(size=(count, 2)) * [1, 20] + [0, 500]

    assert p_value([9, 510], draw, 1, 1) < 0.02


def test_alpha_is_shared_by_the_weights(rng):
    def draw(count):
        return rng.exponential(size=(count, 2))

    assert p_value([3.5, 0], draw, 1, 0.1) == pytest.approx(1.1 * np.exp(-3.5), abs=0.015)
    assert p_value([0, 3.5], draw, 1, 0.1) > 0.2


def test_many_views_leave_the_first_a_third_of_the_weight():
    views = [View.of("x", Variable(np.arange(50.0)))] * 201
    weights = ResidualPlots(
        views, np.arange(50), np.array([v.bins for v in views]), Shown.EVERYTHING, network()
    ).weights
    assert weights[0] / sum(weights) == pytest.approx(1 / 3)


def test_the_p_value_is_valid_for_a_network_that_is_no_good(monkeypatch):
    def read(self, rasters):
        return -50 * rasters[:, 3, 15], rasters[:, 0]

    monkeypatch.setattr(type(network()), "read", read)
    assert holds_level(lambda rng: ols(rng.normal(size=(100, 2)), rng.normal(size=100)))


def test_one_far_row_fails_where_the_plot_clips_it(rng):
    x, noise = rng.normal(size=(2, 40_000))
    noise[7] = 25
    [finding] = check(ols(x, x + noise)).findings
    assert (finding.pattern, finding.rows) == ("outliers", (7,))


@pytest.mark.parametrize("allow", ["non-normality", ["non-normality", "heteroskedasticity"]])
def test_a_typo_fails_where_heavy_tails_pass(rng, allow):
    x, noise = rng.normal(size=300), rng.standard_t(4, 300)
    assert check(ols(x, x + noise), allow=allow)
    noise[5] = 60
    assert check(ols(x, x + noise), allow=allow).findings[0].rows == (5,)
    accepted = check(ols(x, x + noise), allow=["non-normality", "outliers"])
    assert accepted.passed
    assert "Set aside as outliers: 1 row, at position 5." in accepted.notes


@pytest.mark.parametrize("how", ["plain", "HC3", "held out"])
@pytest.mark.parametrize("second", ["b", "g"])
def test_an_interaction_is_found_and_named(rng, how, second):
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=[*"abcd"])
    X["g"] = rng.choice([*"pq"], 300)
    y = (
        X.c
        + X.d
        + rng.normal(size=300)
        + 0.45 * X.a * (X.b if second == "b" else 2 * (X.g == "p") - 1)
    )
    model = smf.ols("y ~ a + b + c + d + g", X.assign(y=y)).fit(
        cov_type="nonrobust" if how == "plain" else "HC3"
    )
    model = from_predictions(y, X.c + X.d, X=X) if how == "held out" else model
    finding = check(model).findings[0]
    assert (finding.pattern, finding.effect.first, finding.effect.second) == (
        "interaction",
        "a",
        second,
    )
    assert check(model, allow="interaction", alpha=0.01)


def test_too_low_predictions_of_skewed_amounts_fail(rng):
    mean = rng.lognormal(0, 0.5, 400)
    assert (
        first(check(from_predictions(mean * rng.lognormal(-1.125, 1.5, 400), mean / 2.5)))[0]
        == "bias"
    )


def test_overdispersion_fails_when_only_the_shape_is_allowed(rng):
    X = sm.add_constant(rng.normal(size=400))
    model = sm.Poisson(rng.poisson(5 * rng.gamma(4, 0.25, 400)), X).fit(disp=0)
    assert first(check(model, allow="non-normality"))[0] == "dispersion"


@pytest.mark.parametrize("given", dependence.ARRANGEMENTS)
class TestDependence:
    def model(self, given, rng, rho, bend=0.0, n=400):
        return dependence.arranged(dependence.ARRANGEMENTS[given], rng, n, rho, bend)

    def test_it_is_found_only_when_the_arrangement_is_given(self, given, rng):
        model, options = self.model(given, rng, 0.4)
        assert first(check(model, **options))[0] == "dependence"
        assert "dependence" not in [finding.pattern for finding in check(model).findings]

    @pytest.mark.parametrize(("rho", "allow"), [(0, ()), (0.5, "dependence")])
    def test_false_alarms_stay_at_alpha(self, given, rng, rho, allow):
        runs = (self.model(given, rng, rho, n=200) for _ in range(50))
        p = [check(m, **o, allow=allow, alpha=0.2, null_draws=19).p_value for m, o in runs]
        assert np.mean(np.array(p) <= 0.2) <= 0.36

    def test_the_mean_is_still_checked_when_it_is_allowed(self, given, rng):
        model, options = self.model(given, rng, 0.5, 0.6)
        assert first(check(model, **options, allow="dependence")) == ("non-linearity", "x1")


def test_a_datetime_index_serves_as_time_in_any_row_order(rng):
    frame = pd.DataFrame({"x": rng.normal(size=300)}, pd.date_range("2020-01-01", periods=300))
    frame["y"] = frame.x + serial_noise(rng, 300, 0.6)
    model = smf.ols("y ~ x", frame.sample(frac=1, random_state=0)).fit()
    resid = model.resid.sort_index().to_numpy()
    effect = check(model).findings[0].effect
    assert (effect.lag, effect.correlation) == (
        1,
        pytest.approx(resid[1:] @ resid[:-1] / model.ssr),
    )


def test_dependence_in_space_takes_memory_in_step_with_the_rows(rng):
    import tracemalloc

    model, options = dependence.arranged(dependence.ARRANGEMENTS["coords"], rng, 40_000, 0.4)
    tracemalloc.start()
    result = check(model, **options, null_draws=19)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert first(result)[0] == "dependence"
    assert peak < 100e6


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"time": "day"}, "takes a column's values"),
        ({"time": [None, *range(59)]}, "missing at position 0"),
        ({"coords": np.ones(60)}, "two columns"),
        ({"groups": np.arange(60) % 5, "allow": "dependence"}, "Too few clusters"),
    ],
)
def test_an_arrangement_that_cannot_serve_is_refused(rng, options, why):
    with pytest.raises(CannotCheck, match=why):
        check(ols(*rng.normal(size=(2, 60))), **options)
