import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from pytest_autovi import CannotCheck, check
from pytest_autovi.fits.families import (
    Binomial,
    Gamma,
    InverseGaussian,
    NegativeBinomial,
    Poisson,
    Tweedie,
)
from tests.simulated import first, holds_level

POISSON = sm.families.Poisson()


def design(rng, n):
    return sm.add_constant(rng.normal(size=n))


@pytest.mark.parametrize(
    ("family", "weights", "draw"),
    [
        (Poisson(), 3, lambda rng, mu: rng.poisson(3 * mu) / 3),
        (Binomial(), 7, lambda rng, mu: rng.binomial(7, mu) / 7),
        (
            NegativeBinomial(2),
            1,
            lambda rng, mu: rng.negative_binomial(0.5, 1 / (1 + 2 * mu)),
        ),
        (Gamma(), 2, lambda rng, mu: rng.gamma(0.4, mu / 0.4)),
        (InverseGaussian(), 1, lambda rng, mu: rng.wald(mu, 0.7)),
        (Tweedie(1.5), 1, lambda rng, mu: rng.gamma(rng.poisson(2 * mu**0.5), mu**0.5 / 2)),
        (
            Tweedie(1.5),
            1,
            lambda rng, mu: rng.gamma(rng.poisson(200 * mu**0.5), mu**0.5 / 200),
        ),
    ],
)
def test_normal_scores_are_standard_normal(rng, family, weights, draw):
    n = 20_000
    mu = rng.uniform(0.05, 0.95, n)
    scores = family.normal_scores(draw(rng, mu), mu, np.full(n, weights * 1.0), rng.random(n), n)
    assert stats.kstest(scores, "norm").statistic < 0.015


@pytest.mark.parametrize(
    "fit",
    [
        lambda *a, **k: sm.Poisson(*a, **k).fit(disp=0),
        lambda *a, **k: sm.GLM(*a, POISSON, **k).fit(),
    ],
)
def test_exposures_must_be_in_the_model(rng, fit):
    X, years = design(rng, 400), rng.uniform(1, 100, 400)
    y = rng.poisson(years * np.exp(X @ [-2, 0.3]))
    assert check(fit(y, X, exposure=years), alpha=0.005)
    assert check(fit(y, X)).findings[0].pattern in ("dispersion", "non-normality")


def test_true_counts_of_a_low_mean_pass():
    assert holds_level(lambda rng: sm.GLM(rng.poisson(0.7, 300), design(rng, 300), POISSON).fit())


@pytest.mark.parametrize("allow", [(), "dispersion"])
def test_excess_zeros_are_named(rng, allow):
    y = rng.poisson(5, 400) * (rng.random(400) > 0.3)
    finding = check(sm.GLM(y, design(rng, 400), POISSON).fit(), allow=allow).findings[0]
    assert f"excess zeros: {(y == 0).sum()} zeros" in finding.description
    assert "zero-inflated" in finding.advice


def test_overdispersion_is_named_and_can_be_accepted(rng):
    X = design(rng, 500)
    model = sm.GLM(rng.poisson(np.exp(X @ [1.5, 0.4]) * rng.gamma(2, 0.5, 500)), X, POISSON)
    [finding] = check(model.fit()).findings
    assert (finding.pattern, finding.description[:14]) == ("dispersion", "overdispersion")
    assert "negative binomial" in finding.advice
    assert not check(model.fit(), allow="non-normality")
    assert check(model.fit(), allow="dispersion", alpha=0.005)
    quasi = check(model.fit(scale="X2"), alpha=0.005)
    assert quasi.passed
    assert "quasi-likelihood" in quasi.notes[0]


def test_frequency_weights_act_as_the_expanded_data(rng):
    X, times = design(rng, 150), rng.integers(0, 4, 150)
    y, rows = rng.poisson(np.exp(X @ [1, 0.4])), np.repeat(np.arange(150), times)
    short, long = (
        check(sm.GLM(y, X, POISSON, freq_weights=times).fit()),
        check(sm.GLM(y[rows], X[rows], POISSON).fit()),
    )
    assert (short.n, short.vss, short.p_value) == pytest.approx(
        (long.n, long.vss, long.p_value), abs=0.03
    )
    with pytest.raises(CannotCheck, match="fractional frequency weights"):
        check(sm.GLM(y, X, POISSON, freq_weights=times + 0.5).fit())


def test_two_columns_and_shares_with_trials_agree(rng):
    X, trials = design(rng, 200), rng.integers(2, 30, 200)
    wins = rng.binomial(trials, expit(X @ [0, 1]))
    columns = check(sm.GLM(np.c_[wins, trials - wins], X, sm.families.Binomial()).fit())
    for weights in ("var_weights", "freq_weights"):
        shares = check(sm.GLM(wins / trials, X, sm.families.Binomial(), **{weights: trials}).fit())
        assert (shares.n, shares.vss) == pytest.approx((200, columns.vss), abs=0.03)


@pytest.mark.parametrize(("n", "level", "square"), [(2000, -1, 1), (20_000, -4, 0.5)])
def test_a_logit_without_its_square_fails(rng, n, level, square):
    X = design(rng, n)
    y = rng.binomial(1, expit(X @ [level, 0.5] + square * X[:, 1] ** 2))
    assert first(check(sm.Logit(y, X).fit(disp=0)))[0] == "non-linearity"


def test_a_separated_or_unfinished_fit_is_refused(rng):
    X = design(rng, 100)
    X[:, 1] += np.sign(X[:, 1])
    with pytest.raises(CannotCheck, match="separate"):
        check(sm.GLM((X[:, 1] > 0) * 1.0, X, sm.families.Binomial()).fit())
    unfinished = sm.Poisson(rng.poisson(np.exp(X @ [2, 1])), X).fit([0, 0], "nm", maxiter=2, disp=0)
    with pytest.raises(CannotCheck, match="did not converge"):
        check(unfinished)


def test_a_fit_with_an_intercept_is_never_told_to_add_one(rng):
    for _ in range(10):
        X = design(rng, 200)
        result = check(
            sm.Logit(rng.binomial(1, expit(X[:, 1])), X).fit(disp=0), alpha=0.9, min_severity="weak"
        )
        assert "an intercept" not in [finding.advice for finding in result.findings]


@pytest.mark.parametrize("kind", ["survey", "var_weights", "freq_weights"])
def test_sampling_weights_are_held_to_the_weighted_mean(kind):
    def model(rng, bend=0.0, n=600):
        x = rng.normal(size=n)
        y = rng.binomial(1, 1 / (1 + np.exp(1.5 - x - bend * x**2)))
        X, family = sm.add_constant(x), sm.families.Binomial()
        if kind != "survey":
            return sm.GLM(y, X, family, **{kind: 1 + 4 * y}).fit()
        return sm.GLM(y, X, family, freq_weights=rng.lognormal(3, 0.8, n)).fit(cov_type="HC0")

    assert holds_level(model, 40)
    assert check(model(np.random.default_rng(0), 0.7, 3000)).findings[0].pattern == "non-linearity"


def test_person_time_rows_are_refused_but_a_wrong_offset_fails(rng):
    x, poisson = rng.normal(size=5000), sm.families.Poisson()
    event, end = rng.exponential(8 * np.exp(-x / 2)), rng.uniform(0.05, 3, 5000)
    ended = sm.GLM(
        1.0 * (event < end), sm.add_constant(x), poisson, exposure=np.minimum(event, end)
    )
    with pytest.raises(CannotCheck, match="person-time"):
        check(ended.fit())
    claims = rng.binomial(1, 0.1 * end**0.4)
    assert not check(sm.GLM(claims, sm.add_constant(x), poisson, exposure=end).fit())


def test_survey_weights_excuse_no_wild_row(rng):
    x = rng.normal(size=2000)
    y = x + rng.normal(size=2000) + 1000 * (np.arange(2000) == 5)
    model = sm.GLM(y, sm.add_constant(x), freq_weights=rng.uniform(50, 150, 2000))
    assert check(model.fit(cov_type="HC0")).findings[0].rows == (5,)


def test_overdispersion_shows_in_a_small_table(rng):
    group = np.arange(72) % 6
    counts = rng.negative_binomial(8 + 4 * group, 2 / 3, (60, 72))
    models = (sm.GLM(y, np.eye(6)[group], sm.families.Poisson()).fit() for y in counts)
    assert sum(not check(model, min_severity="weak") for model in models) >= 24


def test_a_wrong_variance_function_is_no_curve(rng):
    def pattern(x):
        y = rng.gamma(np.exp(2.5 + 0.7 * x) / 5, 5)
        model = sm.GLM(y, sm.add_constant(x), sm.families.Gamma(sm.families.links.Log()))
        return check(model.fit()).findings[0].pattern

    assert [*map(pattern, rng.normal(size=(8, 2000)))].count("heteroskedasticity") >= 5
