import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression

from pytest_autovi import Baseline, CannotCheck, check_no_worse, from_predictions

N = 2000


@pytest.fixture
def rows(rng):
    frame = pd.DataFrame({"x": rng.normal(size=N), "city": rng.choice([*"abcdefghij"], N)})
    frame["old"] = 10 + frame.x
    frame["y"] = frame.old + rng.standard_t(3, N)
    frame["noisy"] = frame.old + 0.55 * rng.normal(size=N)
    return frame


def fit(frame, predicted, **more):
    return from_predictions(frame.y, frame[predicted], X=frame.filter(regex="x|city"), **more)


@pytest.fixture
def saved(rows, tmp_path):
    Baseline.of(fit(rows, "old")).save(tmp_path / "b.yaml")
    return tmp_path / "b.yaml"


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f.sample(frac=1, random_state=0),
        lambda f: f.rename(columns={"x": "x_new", "city": "city_new"}),
        lambda f: f.assign(x=np.exp(f.x)),
    ],
    ids=["same", "shuffled", "renamed", "changed"],
)
def test_a_few_percent_fails_on_the_same_rows(rows, saved, change):
    result = check_no_worse(fit(change(rows), "noisy"), baseline=saved)
    assert (result.passed, result.change.paired) == (False, True)
    assert 0.01 < result.change.low < result.change.share < result.change.high < 0.1
    assert result.findings[0].view == "fitted"  # the harm is everywhere, so no column is named


def test_an_unchanged_model_has_no_worst_segment(rng):
    X = pd.DataFrame(rng.normal(size=(5000, 60))).add_prefix("x")
    same = from_predictions(X.x0 + rng.normal(size=5000), X.x0, X=X)
    assert check_no_worse(same, baseline=Baseline.of(same)).change.worst is None


@pytest.mark.parametrize("kept", [slice(3, None), slice(None, -20)])
def test_a_few_rows_fewer_still_pair_and_it_says_so(rows, saved, kept):
    result = check_no_worse(fit(rows[kept], "noisy"), baseline=saved)
    assert (result.passed, result.change.paired) == (False, True)
    assert "The held-out rows have changed" in result.notes[0]


def test_other_rows_are_compared_unpaired_and_it_says_so(rng, rows, saved):
    result = check_no_worse(fit(rows.assign(y=rows.y + 1e-4), "noisy"), baseline=saved)
    assert (result.passed, result.change.paired) == (True, False)
    assert "unpaired" in result.notes[0]
    assert "not clearly enough to fail" in str(result)


def test_the_interval_is_about_that_of_a_paired_t_test(rng):
    ratios = []
    for _ in range(12):
        y, change = rng.normal(size=(2, N))
        added = (y - 0.2 * change) ** 2 - y**2
        stored = Baseline.of(from_predictions(y, 0 * y))
        found = check_no_worse(from_predictions(y, 0.2 * change), baseline=stored).change
        ratios.append((found.high - found.low) / (1.96 * added.std() / N**0.5 / np.mean(y**2)))
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("outcome", ["amounts", "0/1"])
def test_the_paired_test_holds_its_level(rng, outcome):
    def p_value():
        x, a, b = rng.normal(size=(3, 400))
        y = x + rng.normal(size=400)
        y, link = (y, np.positive) if outcome == "amounts" else (y > 0, stats.norm.cdf)
        old, new = (from_predictions(y, link(x + 0.3 * noise)) for noise in (a, b))
        return check_no_worse(new, baseline=Baseline.of(old)).p_value

    assert np.mean([p_value() <= 0.2 for _ in range(150)]) <= 0.27


def test_harm_on_rows_whose_outcomes_tie_fails_in_any_order(rng):
    x, zero = rng.normal(size=5000), rng.random(5000) < 0.1
    y, old = (x + rng.lognormal(0, 1, 5000)) * ~zero, (x + 1.65) * ~zero
    new, order = np.where(zero, rng.normal(0, 2.5, 5000), old), rng.permutation(5000)
    stored = Baseline.of(from_predictions(y, old))
    a, b = (check_no_worse(from_predictions(y[k], new[k]), baseline=stored) for k in (..., order))
    assert not a.passed
    assert a.p_value == pytest.approx(b.p_value)


def test_a_level_that_was_mapped_to_another_is_named_and_the_other_is_not_blamed(rows, saved):
    result = check_no_worse(fit(rows.replace({"city": {"a": "b"}}), "old"), baseline=saved)
    assert [(f.pattern, f.view) for f in result.findings] == [("level gone", "city")]
    assert result.findings[0].description.startswith("a is gone")
    dropped = check_no_worse(fit(rows[rows.city != "a"], "old"), baseline=saved)
    assert "a is gone from city." in dropped.notes


@pytest.mark.parametrize("parts", [1, 3])
def test_a_renamed_column_keeps_its_segments_in_batches_too(rng, rows, saved, parts):
    rows["new"] = rows.old + (rows.city == "c") * 2
    today = rows[5:].rename(columns={"city": "city_name"})
    batches = (fit(today[k::parts], "new") for k in range(parts))
    result = check_no_worse(batches, baseline=saved)
    assert result.segments[0].where == "where city is c"


def test_a_feature_in_another_unit_is_not_compared(rng, rows):
    rows["y"] = rows.old + np.exp(rows.x / 2) * rng.normal(size=N)
    result = check_no_worse(
        fit(rows.assign(x=rows.x - 2), "old"), baseline=Baseline.of(fit(rows, "old"))
    )
    assert result.passed
    assert "hold other values now: x." in " ".join(result.notes)


def test_rows_with_a_0_1_outcome_are_told_apart_by_their_features(rng):
    frame = pd.DataFrame({"x": rng.normal(size=N)})
    frame = frame.assign(
        old=stats.norm.cdf(frame.x), new=stats.norm.cdf(frame.x + rng.normal(0, 0.4, N))
    )
    frame["y"] = rng.random(N) < frame.old
    result = check_no_worse(
        fit(frame.sample(frac=1, random_state=0), "new"), baseline=Baseline.of(fit(frame, "old"))
    )
    assert (result.passed, result.change.paired, result.change.metric) == (False, True, "log_loss")
    assert result.change.new == pytest.approx(metrics.log_loss(frame.y, frame.new))


def test_the_old_model_or_its_predictions_serve_as_the_baseline(rows):
    X = rows[["x"]]
    old, new = (LinearRegression().fit(X, y) for y in (rows.old, rows.old + 0.5 * rows.x))
    for baseline in (old, from_predictions(rows.y, rows.old, X=X)):
        assert check_no_worse(new, X, rows.y, baseline=baseline).change.paired
        assert not check_no_worse(new, X, rows.y, baseline=baseline)
        assert check_no_worse(old, X, rows.y, baseline=baseline)


def test_a_ruined_segment_fails_though_the_total_improves(rng, rows):
    rows["y"] = rows.old + rng.normal(size=N)
    errors = rows.y - rows.old
    rows["new"] = rows.y - errors * np.where(rows.city == "c", 1.7, 0.88)
    result = check_no_worse(fit(rows, "new"), baseline=Baseline.of(fit(rows, "old")))
    assert result.change.share < 0.02
    assert (result.findings[0].view, result.change.worst.region.level) == ("city", "c")
    assert result.change.worst.new == pytest.approx(
        1.7 * (errors[rows.city == "c"] ** 2).mean() ** 0.5
    )


@pytest.mark.parametrize(
    ("metric", "formula"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("wape", lambda y, p: abs(y - p).sum() / abs(y).sum()),
    ],
)
def test_every_result_carries_and_prints_its_metric(rows, saved, metric, formula):
    result = check_no_worse(fit(rows, "noisy"), baseline=saved, metric=metric, margin=0.5)
    expected = formula(rows.y, rows.old), formula(rows.y, rows.noisy)
    assert (result.change.old, result.change.new) == pytest.approx(expected, rel=1e-5)
    assert (result.baseline_metrics[metric], result.metrics[metric]) == pytest.approx(
        expected, rel=1e-5
    )
    assert result.passed
    assert f"{metric.upper()} {expected[0]:.4g} -> {expected[1]:.4g}" in str(result)
    assert "no worse" not in str(result)


def test_counts_are_compared_by_their_deviance(rng, rows):
    rows["y"] = rng.poisson(rows.old)
    result = check_no_worse(
        fit(rows, "noisy", family="poisson"), baseline=fit(rows, "old", family="poisson")
    )
    assert result.change.metric == "deviance"
    assert result.change.new == pytest.approx(metrics.mean_poisson_deviance(rows.y, rows.noisy))


def test_a_median_in_place_of_a_high_quantile_is_worse(rows):
    rows["high"] = rows.old + stats.t.ppf(0.9, 3)
    result = check_no_worse(
        fit(rows, "old", quantile=0.9), baseline=Baseline.of(fit(rows, "high", quantile=0.9))
    )
    assert not result.passed
    assert result.change.new == pytest.approx(
        metrics.mean_pinball_loss(rows.y, rows.old, alpha=0.9)
    )


def test_weights_weigh_the_comparison(rng, rows):
    weights = np.where(rows.x > 1.5, 50.0, 1.0)
    rows["new"] = rows.old + (rows.x > 1.5) * rng.normal(size=N)
    old, new = (from_predictions(rows.y, rows[k], weights=weights) for k in ("old", "new"))
    change = check_no_worse(new, baseline=Baseline.of(old)).change
    expected = (
        metrics.root_mean_squared_error(rows.y, rows[k], sample_weight=weights)
        for k in ("old", "new")
    )
    assert (change.old, change.new) == pytest.approx(tuple(expected), rel=1e-5)


def test_a_metric_that_the_baseline_lacks_is_refused(rows, saved):
    with pytest.raises(CannotCheck, match=r"metric='pinball' needs.*quantile"):
        check_no_worse(fit(rows, "old"), baseline=saved, metric="pinball")


def cubed(y, p):
    return abs(y - p) ** 3


@pytest.mark.parametrize(
    ("metric", "formula"),
    [("mape", metrics.mean_absolute_percentage_error), (cubed, lambda y, p: cubed(y, p).mean())],
)
def test_a_metric_that_the_baseline_must_be_made_with(rng, rows, saved, metric, formula):
    rows["y"] = rows.old + rng.normal(size=N)
    with pytest.raises(CannotCheck, match="needs a baseline that was made with"):
        check_no_worse(fit(rows, "noisy"), baseline=saved, metric=metric)
    Baseline.of(fit(rows, "old"), metric=metric).save(saved)
    result = check_no_worse(fit(rows, "noisy"), baseline=saved, metric=metric)
    expected = formula(rows.y, rows.old), formula(rows.y, rows.noisy)
    assert not result.passed
    assert (result.change.old, result.change.new) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("metric", "why"), [(None, "Give that too"), (lambda y, p: (y - p) ** 4, "the same function")]
)
def test_a_baseline_knows_its_function(rows, metric, why):
    stored = Baseline.of(fit(rows, "old"), metric=cubed)
    with pytest.raises(CannotCheck, match=why):
        check_no_worse(fit(rows, "old"), baseline=stored, metric=metric)


def test_the_brier_score(rng):
    p = rng.random(N)
    y = rng.random(N) < p
    stored = Baseline.of(from_predictions(y, p))
    change = check_no_worse(from_predictions(y, p / 2), baseline=stored, metric="brier").change
    assert change.new == pytest.approx(metrics.brier_score_loss(y, p / 2))


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"mae": 5, "min_rows": N}, None),
        ({"mae": 0.5}, "past your limit of 0.5"),
        ({"min_rows": N + 1}, "fewer than your limit"),
        ({"max_rows": 99}, "more than your limit"),
    ],
)
def test_limits_hold_whatever_the_baseline_says(rows, saved, limits, words):
    result = check_no_worse(fit(rows, "old"), baseline=saved, limits=limits)
    assert result.passed == (words is None)
    assert words is None or words in result.findings[0].description
    assert words is None or "p =" not in str(result)


@pytest.mark.parametrize("limits", [{"rsme": 1}, {"log_loss": 1}, {"x.missing": 0.1}, {"mae": "1"}])
def test_a_limit_that_would_hold_nothing_is_refused(rows, saved, limits):
    with pytest.raises(CannotCheck, match="limit"):
        check_no_worse(fit(rows, "old"), baseline=saved, limits=limits)
