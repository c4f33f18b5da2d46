import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from pytest_autovi import CannotCheck, check, from_predictions
from pytest_autovi.views.view import MAX_VIEWS
from tests.simulated import failures, first, holds_level, homes, ols

SHAPE, SPREAD = "non-normality", "heteroskedasticity"


def faulty(rng, errors, n=300):
    X = pd.DataFrame(rng.normal(size=(n, 6)), columns=[*"abcdef"])
    return ols(X, X.sum(axis=1) + errors(X.c, rng.normal(size=n)))


@pytest.mark.parametrize(
    ("errors", "expected", "words"),
    [
        (lambda x, e: e + 0.7 * x**2, ("non-linearity", "c"), "bend upward at both ends"),
        (lambda x, e: e - 5 * x**2, ("non-linearity", "c"), "bend downward at both ends"),
        (lambda x, e: e * np.exp(0.5 * x), (SPREAD, "c"), "from left to right"),
        (lambda x, e: np.exp(0.6 * e), (SHAPE, "fitted"), "skewed to the right"),
        (
            lambda x, e: e + 15 * (np.arange(len(e)) < 2),
            ("outliers", "fitted"),
            "2 outliers at positions",
        ),
    ],
)
def test_one_fault_gives_one_finding(rng, errors, expected, words):
    results = [check(faulty(rng, errors)) for _ in range(3)]
    result = min(results, key=lambda result: len(result.findings))
    [finding] = result.findings
    assert finding.pattern == expected[0]
    assert finding.view == result.view
    assert finding.pattern in (SHAPE, "outliers") or finding.view == expected[1]
    assert words in finding.description


def test_two_faults_are_both_found(rng):
    x, z, noise = rng.normal(size=(3, 1000))
    result = check(ols(np.c_[x, z], x + z + x**2 + noise * np.exp(0.5 * z)))
    assert {(f.pattern, f.view) for f in result.findings} == {
        ("non-linearity", "x1"),
        (SPREAD, "x2"),
    }


def test_extra_views_may_be_dates_or_categories(rng):
    frame = homes(rng)
    extra = pd.DataFrame(
        {"sold": pd.date_range("2024-01-01", periods=300), "agent": rng.choice([*"pqrs"], 300)}
    )
    for effect, view, words in [
        (np.arange(300) / 10, "sold", "rise steadily"),
        (20 * (extra.agent == "q"), "agent", "agent is q"),
    ]:
        model = smf.ols("price ~ area + rooms", frame.assign(price=frame.price + effect)).fit()
        result = check(model, extra=extra)
        assert first(result) == ("bias", view)
        assert words in result.findings[0].description


def test_against_limits_the_views(rng):
    model = faulty(rng, lambda x, e: e + 0.4 * x**2)
    assert check(model, against=["a", "fitted"]).views == ("a", "fitted")
    assert not check(model, against="c")


def test_every_column_is_viewed_up_to_a_limit_past_which_the_check_is_refused(rng):
    X, noise = rng.normal(size=(200, MAX_VIEWS + 1)), rng.normal(size=200)
    y = noise + 1.5 * X[:, 299] ** 2 - 1.5
    assert first(check(from_predictions(y, 0 * y, X=X[:, :300]), alpha=0.1))[1] == "x300"
    with pytest.raises(CannotCheck, match="the limit is 5,000"):
        check(from_predictions(y, 0 * y, X=X))


@pytest.mark.parametrize("n", [5000, 100_000, 2_000_000])
def test_severity_is_free_of_the_number_of_rows(rng, n):
    x, noise = rng.normal(size=(2, n))
    slight, clear = (check(ols(x, x + bend * x**2 + noise)) for bend in (0.03, 0.4))
    assert slight.passed
    assert n < 100_000 or slight.severity == "weak"
    assert n < 100_000 or slight.notes[0].startswith("Significant but weak")
    assert not clear.passed
    assert clear.mvi == pytest.approx(8.2, abs=0.5)


@pytest.mark.parametrize(("every", "size"), [(200, 8), (100_000, 100), (100_000, 40)])
def test_gross_local_faults_fail(rng, every, size):
    x, noise = rng.normal(size=(2, 100_000))
    noise[::every] += size
    assert "outlier" in check(ols(x, x + noise)).findings[0].description


def test_min_severity_moves_the_line(rng):
    x, noise = rng.normal(size=(2, 50_000))
    model = ols(x, x + 0.22 * x**2 + noise)
    assert [check(model, min_severity=s).passed for s in ("weak", "moderate", "strong")] == [
        False,
        False,
        True,
    ]


NOISES = {
    (SHAPE,): lambda x, e: np.exp(0.7 * e),
    (SPREAD,): lambda x, e: e * np.exp(0.5 * x),
    (SHAPE, SPREAD): lambda x, e: (np.exp(0.7 * e) - np.exp(0.245)) * np.exp(0.4 * x),
}


@pytest.mark.parametrize("allow", NOISES)
def test_allowed_patterns_pass_while_a_curve_still_fails(allow):
    noise = NOISES[allow]
    assert failures(lambda rng: faulty(rng, noise), 5) == 5
    assert holds_level(lambda rng: faulty(rng, noise), 60, allow=allow)
    assert (
        failures(lambda rng: faulty(rng, lambda x, e: noise(x, e) + 0.8 * x**2), 10, allow=allow)
        == 10
    )


@pytest.mark.parametrize(("allow", "other"), [(SHAPE, SPREAD), (SPREAD, SHAPE)])
def test_allowing_one_pattern_does_not_allow_the_other(rng, allow, other):
    assert check(faulty(rng, NOISES[other,], 600), allow=allow).findings[0].pattern == other


def test_severity_counts_only_what_is_not_allowed(rng):
    model = faulty(rng, lambda x, e: NOISES[SHAPE, SPREAD](x, e) + 0.05 * x**2, 100_000)
    result = check(model, allow=[SHAPE, SPREAD])
    assert (result.passed, result.severity) == (True, "weak")


def test_robust_standard_errors_allow_unequal_spread(rng):
    x, noise = rng.normal(size=(2, 400))
    result = check(ols(x, x + noise * np.exp(0.5 * x), cov_type="HC3"), alpha=0.005)
    assert result.passed
    assert "HC3" in result.notes[0]


def test_a_result_near_alpha_says_so(rng):
    model = faulty(rng, lambda x, e: e)
    alpha = 0.9 * check(model, null_draws=199).p_value
    assert "Close to the line" in " ".join(check(model, alpha=alpha, null_draws=199).notes)


def test_advice_is_something_that_the_class_of_model_can_do(rng):
    group, x = np.arange(1200) % 40, rng.normal(size=1200)
    X, effects = sm.add_constant(x), rng.normal(size=40)[group]
    mixed = sm.MixedLM(x + effects + np.exp(x / 2) * rng.normal(size=1200), X, group).fit()
    assert "HC3" not in check(mixed).findings[0].advice
    logit = sm.Logit(1.0 * (x + 2 * effects + rng.logistic(size=1200) > 0), X).fit(disp=0)
    assert "GEE" in check(logit, groups=group).findings[0].advice
