import tracemalloc

import numpy as np
import pandas as pd
import pytest

from pytest_autovi import Baseline, CannotCheck, check_drift, from_predictions
from tests.simulated import first, ols, scored


@pytest.fixture(scope="module")
def baseline():
    return Baseline.of(scored(np.random.default_rng(9), 3000))


def flawed(X, noise):
    return 0.5 * X.x**2 + np.exp(0.4 * X.x + 0.6 * noise)


@pytest.mark.parametrize(
    ("before", "after", "most"), [(300, 20_000, 5), (20_000, 300, 5), (2000, 2000, 1)]
)
def test_a_flawed_model_that_has_not_changed_passes(rng, before, after, most):
    nights = (
        check_drift(scored(rng, after, flawed), baseline=Baseline.of(scored(rng, before, flawed)))
        for _ in range(30)
    )
    assert sum(not night for night in nights) <= most


@pytest.mark.parametrize(
    ("error", "expected", "words"),
    [
        (lambda X, e: e - 0.7, ("biased overall", "fitted"), "too high on average"),
        (lambda X, e: 1.8 * e, ("worse overall", "fitted"), "the RMSE grew"),
        (
            lambda X, e: e + 1.5 * (X.region == "b"),
            ("worse in a segment", "region"),
            "too low on average",
        ),
        (
            lambda X, e: e + 60 * (np.arange(len(e)) % 100 == 0),
            ("wild errors", None),
            "10 errors are far beyond",
        ),
    ],
)
def test_drift_is_described(rng, baseline, error, expected, words):
    finding = check_drift(scored(rng, 1000, error), baseline=baseline).findings[0]
    assert finding.pattern == expected[0]
    assert expected[1] in (None, finding.view)
    assert words in finding.description


def test_a_claim_rate_that_rises_fails(rng):
    def claims(rise):
        rate = rng.gamma(5, 0.01, 100_000)
        return from_predictions(rng.random(100_000) < rise * rate, rate)

    baseline = Baseline.of(claims(1))
    assert check_drift(claims(1), baseline=baseline)
    assert first(check_drift(claims(1.3), baseline=baseline))[0] == "biased overall"


def test_a_tilt_fails_though_it_mends_the_mean_error_at_one_end(rng):
    def night(n, tilt=0.0):
        f = rng.normal(size=n)
        return from_predictions(f + 0.3 * f**2 + rng.gamma(3, size=n) / 1.7 - 1.76 + tilt * f, f)

    baseline = Baseline.of(night(20_000))
    assert sum(not check_drift(night(300, 0.5), baseline=baseline) for _ in range(20)) >= 17


def test_a_residual_pattern_cannot_be_allowed(rng, baseline):
    with pytest.raises(CannotCheck, match="is for residual checks"):
        check_drift(scored(rng, 3000), baseline=baseline, allow="dispersion")


def test_inputs_that_move_are_reported_and_gated_only_on_request(rng, baseline):
    today = scored(rng, 5000, move=1)
    result = check_drift(today, baseline=baseline)
    assert result.passed
    assert result.input_shift["x"] == pytest.approx(1, abs=0.25)
    assert result.input_shift["region"] < 0.02
    gated = check_drift(today, baseline=baseline, max_input_shift=0.25)
    assert (gated.passed, first(gated)[0]) == (False, "input shift")


def test_unseen_categories_count_as_outside(rng, baseline):
    x, noise = rng.normal(size=(2, 1000))
    region = np.where(np.arange(1000) < 200, "new", "a")
    result = check_drift(
        from_predictions(x + noise, x, X={"x": x, "region": region}), baseline=baseline
    )
    assert result.outside_share == pytest.approx(0.2, abs=0.01)


def test_wild_predictions_outside_the_range_do_not_slip_through(rng, baseline):
    today = scored(rng, 2000)
    wild = today.fitted + 1000 * (np.arange(2000) < 100)
    result = check_drift(from_predictions(today.y, wild, X=today.X), baseline=baseline)
    assert result.metrics["bias"] == pytest.approx(-50, abs=0.1)
    assert result.findings[0].severity == "strong"


def test_rows_without_labels_are_counted(rng, baseline):
    today = scored(rng, 500)
    y = np.where(np.arange(500) < 120, np.nan, today.y)
    result = check_drift(from_predictions(y, today.fitted, X=today.X), baseline=baseline)
    assert (result.n, result.n_dropped) == (380, 120)
    assert "Dropped 120 rows with no label" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("today", "why"),
    [
        (lambda rng: [], "empty"),
        (lambda rng: from_predictions([], []), "empty"),
        (
            lambda rng: from_predictions([None] * 50, np.zeros(50), X=scored(rng, 50).X),
            "label feed",
        ),
        (lambda rng: from_predictions(*rng.normal(size=(2, 99))), "lacks: x, region"),
        (lambda rng: ols(*rng.normal(size=(2, 99))), "is held out, but today's data is in sample"),
        (lambda rng: [1, 2], "from_predictions"),
    ],
)
def test_what_cannot_be_compared_is_refused(rng, baseline, today, why):
    with pytest.raises(CannotCheck, match=why):
        check_drift(today(rng), baseline=baseline)


def test_batches_add_up_to_the_whole(rng, baseline):
    frame = pd.DataFrame({"x": rng.normal(size=3000), "region": np.repeat([*"abcde"], 600)})
    frame["y"] = frame.x + rng.normal(0.1, 1, 3000)
    parts = [from_predictions(f.y, f.x, X=f) for f in (frame[:0], frame[:700], frame[700:])]
    whole = from_predictions(frame.y, frame.x, X=frame)
    a, b = check_drift(iter(parts), baseline=baseline), check_drift(whole, baseline=baseline)
    assert (a.p_value, a.n) == pytest.approx((b.p_value, b.n))
    assert Baseline.of(iter(parts)) == Baseline.of(whole)


def test_memory_does_not_grow_with_the_batches(rng, baseline):
    def peak(batches):
        tracemalloc.start()
        check_drift((scored(rng, 20_000) for _ in range(batches)), baseline=baseline)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30) < 1.5 * peak(5)


def test_predictions_outside_the_range_fail_only_if_they_are_off(rng):
    x, noise = rng.uniform(1, 5, 2000), rng.normal(size=2000)
    baseline = Baseline.of(from_predictions(x + rng.normal(size=2000), x))
    assert check_drift(from_predictions(x + 1.5 + noise, x + 1.5), baseline=baseline)
    fallen_back = from_predictions(x + noise, x * (np.arange(2000) > 800))
    assert (
        "have the value 0, like a default"
        in check_drift(fallen_back, baseline=baseline).findings[0].description
    )


def test_a_level_is_known_whether_it_is_spelled_1_or_1_point_0(rng):
    x, noise = rng.normal(size=(2, 500))
    codes = rng.integers(0, 2, 500)
    before, *others = (
        from_predictions(x + noise, x, X={"k": pd.Categorical(codes.astype(kind))})
        for kind in (int, float, bool)
    )
    assert [check_drift(fit, baseline=Baseline.of(before)).outside_share for fit in others] == [
        0,
        0,
    ]


@pytest.mark.parametrize("bias", [-0.15, 0.15])
def test_a_limit_on_the_bias_holds_in_both_directions(rng, bias):
    baseline = Baseline.of(scored(rng, 9000, lambda X, e: e + bias))
    result = check_drift(
        scored(rng, 9000, lambda X, e: e + bias), baseline=baseline, limits={"bias": 0.1}
    )
    assert "past a limit" in [finding.pattern for finding in result.findings]
