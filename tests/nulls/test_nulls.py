"""Each null keeps what its model accepts, and loses the rest."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from benchmarks.kinds import clustered_noise, serial_noise
from pytest_autovi import check, from_predictions, null_residuals
from pytest_autovi.checks.prepare import prepare
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.nulls.resampling import huber_residuals
from pytest_autovi.options import Options
from tests.simulated import failures, holds_level, ols


def drawn(model, count=200, **options):
    return null_residuals(model, draws=count, **options)[".resid"].to_numpy().reshape(count, -1)


def drawn_by_the_second_null(model, **options):
    case = prepare(as_fit(model), Options.of(options))[0]
    lineups = LineupRows(case, 0, every_row=True)
    nulls = case.residuals.nulls[1](lineups.sample).draw(lineups.noise, 200)
    return nulls[:, np.argsort(case.order)]


def test_permutations_keep_the_shape_and_lose_the_fan(rng):
    x = rng.uniform(0, 1, 1000)
    nulls = drawn(ols(x, (1 + 2 * x) * (rng.exponential(size=1000) - 1)), allow="non-normality")
    assert stats.skew(nulls, axis=1).min() > 1.5
    assert nulls[:, x > 0.5].std() == pytest.approx(nulls[:, x < 0.5].std(), rel=0.05)


def test_permutations_start_from_a_fit_that_one_large_error_has_not_tilted(rng):
    x, errors = np.r_[3, rng.normal(size=39)], np.r_[40, 0.1 * rng.normal(size=39)]
    projection = Design(sm.add_constant(x)).projection()
    blurred = projection.residuals(errors)
    assert huber_residuals(blurred, projection)[1:].std() < blurred[1:].std() / 3
    # Each null is fitted once, so its small residuals are no wider than the real plot's.
    nulls = drawn(ols(x, errors), allow="non-normality")
    assert np.median(stats.iqr(nulls, axis=1)) < 0.5 * stats.iqr(blurred)


def test_the_wild_bootstrap_keeps_each_rows_own_size(rng):
    x, sd = rng.normal(size=400), rng.lognormal(0, 1, 400)
    model = ols(x, x + sd * rng.normal(size=400), cov_type="HC3")
    assert np.corrcoef(drawn(model).std(axis=0), abs(model.resid))[0, 1] > 0.99


def test_the_residual_bootstrap_keeps_the_skew_and_a_smooth_fan(rng):
    x = rng.uniform(0, 1, 2000)
    model = ols(x, (1 + 3 * x) * (rng.exponential(size=2000) - 1), cov_type="HC3")
    nulls = drawn_by_the_second_null(model)
    assert np.median(stats.skew(nulls, axis=1)) > 1.5
    assert nulls[:, x > 0.75].std() > 2 * nulls[:, x < 0.25].std()


def test_ratios_of_skewed_amounts_average_one_and_are_mostly_below_it(rng):
    mean = rng.lognormal(0, 0.3, 1000)
    nulls = drawn_by_the_second_null(from_predictions(mean * rng.lognormal(-0.5, 1, 1000), mean))
    assert nulls.mean() == pytest.approx(0, abs=0.02)
    assert (nulls < 0).mean() == pytest.approx(0.69, abs=0.04)


def test_nulls_of_skewed_amounts_have_the_tail_that_the_sample_lacks(rng):
    mean, ratios = np.ones(100), np.minimum(rng.lognormal(-2, 2, 100), 3)
    nulls = drawn_by_the_second_null(from_predictions(ratios, mean))
    assert np.median(stats.skew(nulls, axis=1)) > 1.2 * stats.skew(ratios)


def test_nulls_of_a_logit_are_refitted_and_as_wide_as_its_residuals(rng):
    X = sm.add_constant(rng.normal(size=500))
    model = sm.Logit(rng.binomial(1, expit(2 * X[:, 1] - 1)), X).fit(disp=0)
    nulls = drawn(model)
    assert nulls @ X == pytest.approx(0, abs=1e-3)
    assert nulls.std() == pytest.approx(model.resid_response.std(), rel=0.07)


def test_nulls_of_a_poisson_fit_are_orthogonal_to_its_weighted_design(rng):
    X = sm.add_constant(rng.normal(size=300))
    model = sm.Poisson(rng.poisson(np.exp(1 + X[:, 1])), X).fit(disp=0)
    assert drawn(model, 5) @ (X * np.sqrt(model.predict())[:, None]) == pytest.approx(0, abs=1e-2)


def test_the_cluster_bootstrap_keeps_the_correlation_in_groups(rng):
    group, x = np.arange(600) % 30, rng.normal(size=600)
    model = ols(x, clustered_noise(rng, group), cov_type="cluster", cov_kwds={"groups": group})
    real, null = (pd.Series(v).groupby(group).mean().std() for v in (model.resid, drawn(model)[0]))
    assert null == pytest.approx(real, rel=0.2)


def test_blocks_of_time_keep_the_serial_correlation(rng):
    model = ols(rng.normal(size=800), serial_noise(rng, 800, 0.8))
    null = drawn(model, allow="dependence", time=np.arange(800))[0]
    assert np.corrcoef(null[1:], null[:-1])[0, 1] > 0.7


def test_absorbed_factors_leave_what_their_dummies_would(rng):
    a, b, values = rng.integers(0, 8, 200), rng.integers(0, 5, 200), rng.normal(size=(2, 200))
    absorbed = Design(values[:1].T, absorbed=(a, b)).projection()
    dummies = Design(np.c_[values[0], np.eye(8)[a], np.eye(5)[b]]).projection()
    assert absorbed.rank == dummies.rank
    assert absorbed.residuals(values[1]) == pytest.approx(dummies.residuals(values[1]), abs=1e-2)


@pytest.mark.parametrize("step", [1, 1.5])
def test_a_rounded_outcome_is_no_fault_and_hides_none(step):
    def rounded(rng, bend=0.0):
        x = rng.normal(size=500)
        return ols(x, step * np.rint((x + bend * x**2 + rng.normal(size=500)) / step))

    assert holds_level(rounded)
    assert failures(lambda rng: rounded(rng, 0.4), 5) == 5


@pytest.mark.parametrize(("share", "sigma"), [(0.04, 1), (1, 1.5)])
def test_true_means_of_rare_or_skewed_amounts_seldom_fail(share, sigma):
    def claims(rng):
        mean = rng.lognormal(3, 0.5, 300)
        ratio = (rng.random(300) < share) * rng.lognormal(-(sigma**2) / 2, sigma, 300) / share
        return from_predictions(mean * ratio, mean)

    assert failures(claims, 60) <= 7


def test_too_few_events_pass_and_say_so(rng):
    y = np.r_[900.0, 400, np.zeros(198)]
    result = check(from_predictions(y, rng.uniform(4, 12, 200)))
    assert result.passed
    assert "Few events (2)" in " ".join(result.notes)
