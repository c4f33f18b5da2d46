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
    assert 0.02 < result.change.low < result.change.share < result.change.high < 0.1
    assert result.findings[0].view == "fitted"  # the harm is everywhere, so no column is named


def test_an_unchanged_model_has_no_worst_segment(rng):
    X = pd.DataFrame(rng.normal(size=(5000, 60))).add_prefix("x")
    same = from_predictions(X.x0 + rng.normal(size=5000), X.x0, X=X)
    assert check_no_worse(same, baseline=Baseline.of(same)).change.worst is None


def test_other_rows_are_compared_unpaired_and_it_says_so(rows, saved):
    result = check_no_worse(fit(rows[1:], "noisy"), baseline=saved)
    assert (result.passed, result.change.paired) == (True, False)
    assert "unpaired" in " ".join(result.notes)
    assert "not clearly enough to fail" in str(result)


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
