"""What recent nights add to a verdict, and that none of them is lost."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pytest_autovi import Baseline, CannotCheck, check_drift, from_predictions, plot_history
from tests.simulated import first

START = pd.Timestamp("2026-01-01")


def night(rng, day, worse=1.0, volume=1.0, warmer=0.0, n=150):
    p, noise = volume * rng.uniform(50, 150, n), volume * 10 * worse * rng.lognormal(0, 0.3)
    columns = {"day": START + pd.Timedelta(days=day), "temp": rng.normal(20 + warmer, 2, n)}
    return pd.DataFrame(
        {**columns, "lag": p, "p": p, "y": (p + noise * rng.normal(size=n)).clip(0)}
    )


def fit(frame, labels=True):
    return from_predictions(frame.y if labels else None, frame.p, X=frame.drop(columns=["y", "p"]))


def nights(rng, days, **how):
    return pd.concat([night(rng, day, **how) for day in days], ignore_index=True)


def entries(path):
    return json.loads(path.read_text())["entries"]


@pytest.fixture(scope="module")
def baseline():
    return Baseline.of(fit(nights(np.random.default_rng(3), range(-80, 0))))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.json"


@pytest.fixture
def watch(baseline, path):
    return lambda frame, labels=True, **more: check_drift(
        fit(frame, labels), **{"baseline": baseline, "history": path, **more}
    )


def test_a_loss_that_lasts_fails_and_says_since_when(rng, watch):
    frames = [night(rng, day, 1.6 if day >= 10 else 0.9) for day in range(24)]
    results = [watch(frame) for frame in frames]
    assert sum(not result for result in results[-7:]) >= 6
    [lasting] = [f for f in results[-1].findings if f.pattern == "lasting loss"]
    assert abs((pd.Timestamp(lasting.effect.since) - START).days - 10) <= 3
    assert sum(not watch(frame, remember=False) for frame in frames[-7:]) <= 5
    assert watch(frames[5]) == watch(frames[5])
    assert watch(frames[5]).p_value == results[5].p_value  # later nights play no part


def test_one_gross_night_does_not_last(rng, watch):
    results = [watch(night(rng, day, 30 if day == 5 else 0.8)) for day in range(12)]
    assert [k for k, result in enumerate(results) if not result] == [5]


def test_sound_nights_hold_the_level_with_a_history(rng, watch):
    assert sum(not watch(night(rng, day), alpha=0.1) for day in range(150)) <= 40


def test_a_growing_business_creeps_and_a_broken_feed_jumps(rng, watch):
    results = [watch(night(rng, day, 0.8, volume=1.02**day)) for day in range(80)]
    assert sum(not result for result in results) <= 4
    assert not watch(night(rng, 79, 0.8, volume=1.02**79), remember=False)
    assert not watch(night(rng, 80, volume=100 * 1.02**80))


def test_a_season_creeps_too(rng, watch):
    assert all(watch(night(rng, day, warmer=day), labels=False) for day in range(30))
    assert first(watch(night(rng, 30, warmer=30), False, remember=False)) == (
        "broken input",
        "temp",
    )
    assert first(watch(night(rng, 31, warmer=120), labels=False)) == ("broken input", "temp")


def test_a_batch_is_judged_period_by_period(rng, watch, path):
    batch = nights(rng, range(10), worse=0.8)
    batch.loc[batch.day == "2026-01-04", "temp"] = np.nan
    result = watch(batch.sample(frac=1, random_state=0))
    assert [period.label for period in result.periods if not period.passed] == ["2026-01-04"]
    assert result.findings[0].description.startswith("in 2026-01-04, 100% of values are missing")
    own = batch[batch.day == "2026-01-02"]
    assert result.periods[1].metrics["mae"] == pytest.approx((own.y - own.p).abs().mean())
    assert [entry["verdict"] for entry in entries(path)].count("passed") == 9


def test_a_batch_is_judged_as_a_whole_too(rng, baseline):
    assert not check_drift(fit(nights(rng, range(60), worse=1.3)), baseline=baseline)
    batch = nights(rng, range(60), worse=0.9)
    result = check_drift(fit(batch.drop(columns="day")), baseline=baseline, period=batch.day)
    assert (result.passed, len(result.periods)) == (True, 60)


def test_a_period_that_cannot_be_checked_is_not_passed(rng, watch):
    batch = nights(rng, range(5), worse=0.8)
    with pytest.raises(CannotCheck, match="In the period 2026-01-03"):
        watch(batch.assign(y=batch.y.mask(batch.day == "2026-01-03")))


def test_the_first_labels_may_be_unlike_the_rest(rng):
    def claims(n, rise=1.0):
        p = rng.uniform(0.05, 0.3, n)
        return 1.0 * (rng.random(n) < rise * p), p

    stored = Baseline.of(from_predictions(*claims(30_000)), period=np.arange(30_000) // 1000)
    for rise, passed in ((0.95, True), (2, False)):
        y, p = claims(1000, rise)
        early = from_predictions(np.where((y == 1) | (rng.random(1000) < 0.1), y, np.nan), p)
        assert check_drift(early, baseline=stored, late_labels=True).passed == passed


def test_no_red_entry_is_erased_by_a_weaker_check_or_another_model_or_night(
    rng, baseline, tmp_path
):
    eu, us = (tmp_path / region / "b.yaml" for region in ("eu", "us"))
    baseline.save(eu), baseline.save(us)
    bad, good = (night(rng, 0, worse).drop(columns="day") for worse in (9, 0.8))
    for k, (later, options) in enumerate(
        [
            (fit(good), {"baseline": us, "label": "a"}),
            (fit(good), {"baseline": eu}),
            (fit(bad, labels=False), {"baseline": eu, "label": "a"}),
            (fit(good), {"baseline": eu, "label": "a", "exempt": "temp"}),
        ]
    ):
        path = tmp_path / f"{k}.json"
        check_drift(fit(bad), baseline=eu, history=path, label=options.get("label"))
        check_drift(later, history=path, **options)
        assert [entry["verdict"] for entry in entries(path)] == ["failed", "passed"]


def test_a_night_is_replaced_as_its_labels_come(rng, watch, path):
    tonight = night(rng, 0, 9).assign(trained_on=pd.Timestamp("2025-06-01"))
    assert "There was no history" in watch(tonight, labels=False).notes[-1]
    watch(tonight)
    assert [(entry["label"], entry["verdict"]) for entry in entries(path)] == [
        ("2026-01-01", "failed")
    ]


def test_a_constant_date_does_not_name_the_nights(rng, path):
    def dated(day):
        frame = night(rng, day)
        return fit(frame.assign(trained_on=pd.Timestamp("2025-06-01"), when=frame.pop("day")))

    stored = Baseline.of(fit(night(rng, 0, n=2000).drop(columns="day")))
    for day in range(3):
        check_drift(dated(day), baseline=stored, history=path)
    assert [entry["label"][-2:] for entry in entries(path)] == ["01", "02", "03"]


def test_a_night_of_a_few_rows_stores_no_figures(rng, watch, path):
    watch(night(rng, 0, n=12))
    assert not {"metrics", "errors", "inputs"} & entries(path)[0].keys()


def test_a_version_1_history_is_kept_whole(rng, watch, path):
    shutil.copy(Path(__file__).with_name("history_1.json"), path)
    before = entries(path)
    watch(night(rng, 0))
    assert entries(path)[:-1] == before
    assert json.loads(path.read_text())["history_version"] == 2


def test_the_figure_dates_red_nights_and_keeps_unlabelled_ones_off_the_axis(rng, watch, path):
    watch(night(rng, 0, 0.8)), watch(night(rng, 1, 9)), watch(night(rng, 2), labels=False)
    ax = plot_history(path).axes[0]
    assert "2026-01-02: worse overall" in ax.texts[0].get_text()
    assert ax.lines[-1].get_ydata()[0] < min(ax.get_yticks())


def test_a_mended_outage_is_no_lasting_loss(rng, watch):
    results = [watch(night(rng, day, 12 if 8 <= day < 11 else 1)) for day in range(18)]
    assert not any(results[8:11])
    assert not [f for result in results[12:] for f in result.findings if "lasting" in f.pattern]


def test_a_stray_date_names_no_night(rng, watch, path):
    frame = night(rng, 0)
    frame.loc[0, "day"] += pd.Timedelta(days=1)
    watch(frame)
    assert [entry["label"] for entry in entries(path)] == ["2026-01-01"]


def test_laxer_options_erase_no_red_night(rng, watch, path):
    frame = night(rng, 0, worse=8)
    assert not watch(frame)
    assert watch(frame, margin=90)
    assert [entry["verdict"] for entry in entries(path)] == ["failed", "passed"]


def test_a_fast_drift_does_not_excuse_itself(rng, watch):
    results = [watch(night(rng, day, warmer=3.5 * day)) for day in range(10)]
    assert "temp" in {finding.view for result in results for finding in result.findings}


def test_a_short_period_among_full_ones_is_judged_alone(rng, watch):
    batch = pd.concat([night(rng, day, n=12 if day == 2 else 150) for day in range(5)])
    result = watch(batch.reset_index(drop=True), limits={"min_rows": 100})
    assert [period.label for period in result.periods if period.verdict == "failed"] == [
        "2026-01-03"
    ]


def test_a_period_column_that_is_not_there_is_refused(rng, watch):
    with pytest.raises(CannotCheck, match="no column 'dya'"):
        watch(nights(rng, range(4)), period="dya")


def test_periods_may_come_as_an_index(rng, watch):
    assert len(watch(nights(rng, range(4)).set_index("day")).periods) == 4


@pytest.mark.parametrize(
    ("month", "year", "passes"), [(1, 2031, True), (999, 2026, False), (1, 1970, False)]
)
def test_calendar_columns_count_on_but_take_no_junk(rng, month, year, passes):
    usual = nights(rng, range(-80, 0))
    baseline = Baseline.of(fit(usual.assign(month=usual.day.dt.month, year=2025)))
    tonight = fit(night(rng, 0).assign(month=month, year=year), labels=False)
    assert check_drift(tonight, baseline=baseline).passed == passes


def test_a_limit_holds_or_says_that_it_could_not(rng, watch):
    frame = night(rng, 0)
    frame.loc[:7, "temp"] = np.nan
    result = watch(frame, labels=False, exempt=["temp"], limits={"temp.missing": 0.02, "rmse": 1})
    assert [finding.pattern for finding in result.findings] == ["past a limit"]
    assert "weren't applied: rmse" in str(result)


def test_few_rows_are_no_input_shift(rng, watch):
    assert (
        sum(not watch(night(rng, day, n=40), False, max_input_shift=0.25) for day in range(20)) < 8
    )


def test_a_night_that_is_nearly_exact_is_called_a_likely_leak(rng, watch):
    assert "leak" in str(watch(night(rng, 0, worse=0.01)))
