import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from pytest_autovi import (
    Baseline,
    CannotCheck,
    check_drift,
    check_no_worse,
    from_predictions,
    plot_history,
)
from tests.simulated import first


def night(rng, day, n=300, noise=None, warmer=0.0):
    """Rows of a night share its offset and its noise level."""
    frame = pd.DataFrame(
        {
            "date": pd.Timestamp("2025-01-01") + pd.Timedelta(days=day),
            "weekday": day % 7,
            "temp": rng.normal(15 + warmer + rng.normal(0, 2), 3, n),
            "shop": rng.choice([*"abcde"], n),
        }
    )
    frame["p"] = 2 * frame.temp
    noise = noise or rng.lognormal(0, 0.2)
    return frame.assign(y=frame.p + rng.normal(0, 0.4) + noise * rng.normal(size=n))


def fit(frame, labels=True):
    return from_predictions(frame.y if labels else None, frame.p, X=frame.drop(columns=["y", "p"]))


@pytest.fixture(scope="module")
def month():
    rng = np.random.default_rng(5)
    return pd.concat([night(rng, day) for day in range(40)], ignore_index=True)


@pytest.fixture(scope="module")
def baseline(month):
    return Baseline.of(fit(month))


@pytest.mark.parametrize("n", [30, 300, 5000])
def test_ordinary_nights_of_any_size_seldom_fail(rng, baseline, n):
    assert (
        sum(not check_drift(fit(night(rng, day, n)), baseline=baseline) for day in range(50)) <= 6
    )


def test_without_periods_they_often_do_and_the_failure_says_how_to_give_them(rng, month):
    plain = Baseline.of(fit(month.drop(columns="date")))
    red = [r for day in range(30) if not (r := check_drift(fit(night(rng, day)), baseline=plain))]
    assert len(red) > 7
    assert any("period=" in " ".join(result.notes) for result in red)


def test_periods_may_be_labels_or_a_columns_name(month, baseline):
    days = month.date.dt.day_of_year
    for made in (
        Baseline.of(fit(month.drop(columns="date")), period=days),
        Baseline.of(fit(month.assign(date=days)), period="date"),
    ):
        assert made.document.periods.errors == baseline.document.periods.errors


def test_a_bad_night_fails_and_a_far_better_one_passes(rng, baseline):
    assert (
        first(check_drift(fit(night(rng, 50, noise=2.2)), baseline=baseline))[0] == "worse overall"
    )
    good = night(rng, 50)
    assert check_drift(fit(good.assign(y=good.p + rng.normal(0.3, 0.1, 300))), baseline=baseline)


@pytest.mark.parametrize("labels", [True, False])
def test_a_new_season_is_a_note(rng, baseline, labels):
    result = check_drift(fit(night(rng, 200, noise=1, warmer=12), labels), baseline=baseline)
    assert result.passed
    assert "temp (stability index" in " ".join(result.notes)
    assert ("errors weren't checked" in str(result).splitlines()[0]) is not labels
    assert result.expected_rmse == pytest.approx(baseline.metrics["rmse"], rel=0.3)


@pytest.mark.parametrize(
    ("breakage", "column", "words"),
    [
        (lambda f: f.assign(temp=np.nan), "temp", "100% of values are missing"),
        (lambda f: f.assign(temp=f.temp.mask(f.index < 90)), "temp", "30% of values are missing"),
        (lambda f: f.assign(temp=15.0), "temp", "stuck"),
        (lambda f: f.assign(p=30.0), "fitted", "stuck"),
        (lambda f: f.assign(temp=f.temp.mask(f.index < 90, -999)), "temp", "the value -999"),
        (lambda f: f.assign(temp=f.temp * 100), "temp", "change of unit"),
        (
            lambda f: f.assign(shop=f.shop.mask(f.index < 75, "z")),
            "shop",
            "25% of rows have a category",
        ),
        (lambda f: f.drop(columns="shop"), "shop", "gone"),
        (lambda f: f.assign(temp="t" + f.temp.round().astype(str)), "temp", "holds text now"),
    ],
)
@pytest.mark.parametrize("labels", [True, False])
def test_a_broken_input_fails_and_is_named(rng, baseline, breakage, column, words, labels):
    tonight = fit(breakage(night(rng, 50, noise=1)), labels)
    result = check_drift(tonight, baseline=baseline)
    assert first(result) == ("broken input", column)
    assert words in result.findings[0].description
    assert column == "fitted" or check_drift(tonight, baseline=baseline, exempt=column)


def test_inputs_are_judged_on_unlabelled_rows_too(rng, baseline):
    tonight = night(rng, 50, noise=1)
    tonight.loc[:149, ["y", "temp"]] = np.nan
    assert first(check_drift(fit(tonight), baseline=baseline)) == ("broken input", "temp")


def test_labels_that_are_nearly_all_missing_pass_only_if_they_come_late(rng, baseline):
    tonight = night(rng, 50, noise=3)
    early = fit(tonight.assign(y=tonight.y.where(tonight.index < 5)))
    with pytest.raises(CannotCheck, match="label feed may be broken"):
        check_drift(early, baseline=baseline)
    assert check_drift(early, baseline=baseline, late_labels=True).metrics is None
    assert not check_drift(fit(tonight), baseline=baseline, late_labels=True)


class TestHistory:
    @pytest.fixture
    def path(self, tmp_path):
        return tmp_path / "history.json"

    def entries(self, path):
        return [(e["label"], e["verdict"]) for e in json.loads(path.read_text())["entries"]]

    def test_each_night_has_one_entry_and_the_trend_is_drawn(self, rng, baseline, path):
        for day, noise in [(50, 1), (51, 1), (52, 1), (51, 3)]:
            result = check_drift(fit(night(rng, day, noise=noise)), baseline=baseline, history=path)
        with pytest.raises(CannotCheck):
            check_drift(
                fit(night(rng, 53).assign(y=np.nan)), baseline=baseline, history=path, label="x"
            )
        assert self.entries(path) == [
            ("2025-02-20", "passed"),
            ("2025-02-21", "failed"),
            ("2025-02-22", "passed"),
            ("x", "could not check"),
        ]
        drawn = np.concatenate([line.get_ydata() for line in plot_history(path).axes[0].lines])
        assert np.isclose(drawn, result.metrics["rmse"], rtol=1e-4).any()

    def test_checks_at_the_same_time_lose_no_entry(self, rng, baseline, path):
        nights = [fit(night(rng, day)) for day in range(12)]
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda f: check_drift(f, baseline=baseline, history=path), nights))
        assert len(self.entries(path)) == 12

    @pytest.mark.parametrize("text", ["a,b\n1,2\n", '{"history_version": 9}'])
    def test_another_file_is_left_alone_and_changes_no_verdict(self, rng, baseline, path, text):
        path.write_text(text)
        result = check_drift(fit(night(rng, 50, noise=1)), baseline=baseline, history=path)
        assert (result.passed, path.read_text()) == (True, text)
        assert "history wasn't written" in result.notes[-1]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y"])
def test_a_new_month_name_is_no_breakage(rng, month, spelling):
    def named(frame):
        return frame.assign(month=frame.date.dt.month_name()).drop(columns="date")

    stored = Baseline.of(fit(named(month)), period=month.date.dt.strftime(spelling))
    assert check_drift(fit(named(night(rng, 70)), labels=False), baseline=stored)


def test_a_new_weekday_name_is_breakage_once_the_week_has_come_round(rng, month):
    stored = Baseline.of(fit(month.assign(weekday=month.date.dt.day_name())))
    tonight = night(rng, 70)
    assert check_drift(fit(tonight.assign(weekday="Monday"), labels=False), baseline=stored)
    renamed = check_drift(fit(tonight.assign(weekday="Mon"), labels=False), baseline=stored)
    assert first(renamed) == ("broken input", "weekday")


def shops(rng, days, count=60):
    """One row a shop and night, of sizes that differ a hundredfold. All share a night's weather."""
    level = np.geomspace(10, 1000, count)
    frame = pd.DataFrame(
        {"day": np.repeat(days, count), "shop": [f"s{k}" for k in range(count)] * len(days)}
    )
    frame["p"] = np.tile(level, len(days))
    weather = np.repeat(rng.lognormal(0, 0.25, len(days)), count)
    return frame.assign(y=frame.p * (1 + 0.05 * weather * rng.normal(size=len(frame))))


@pytest.mark.parametrize("interval", [None, 0.8])
def test_one_small_series_of_many_is_named_on_its_own_scale(rng, interval):
    def scored(frame):
        predicted = np.outer(frame.p, [0.935, 1.065]) if interval else frame.p
        return from_predictions(frame.y, predicted, X=frame[["day", "shop"]], interval=interval)

    baseline = Baseline.of(scored(shops(rng, range(90))), period="day")
    nights = [shops(rng, [day]) for day in range(90, 130)]
    assert sum(not check_drift(scored(night), baseline=baseline) for night in nights) <= 6
    off = (night.assign(y=night.y.mask(night.shop == "s3", 0.68 * night.p)) for night in nights)
    results = [check_drift(scored(night), baseline=baseline) for night in off]
    assert sum(not r.passed and r.segments[0].where == "where shop is s3" for r in results) >= 34
    assert "s0, s1 are gone from shop" in str(check_drift(scored(nights[0][2:]), baseline=baseline))


def test_series_may_be_numbered(rng):
    numbers = dict(zip((f"s{k}" for k in range(60)), rng.permutation(60), strict=True))

    def scored(frame):
        X = frame[["day"]].assign(shop=frame.shop.map(numbers))
        return from_predictions(frame.y, frame.p, X=X)

    baseline = Baseline.of(scored(shops(rng, range(90))), period="day")
    nights = (shops(rng, [day]) for day in range(90, 120))
    off = (night.assign(y=night.y.mask(night.shop == "s30", 0.55 * night.p)) for night in nights)
    results = [check_drift(scored(night), baseline=baseline) for night in off]
    assert sum(not r.passed and r.findings[0].view == "shop" for r in results) >= 24


def test_a_baselines_periods_do_not_blunt_a_pull_request(rng):
    frame = shops(rng, range(90))
    frame = pd.concat([frame] * 3, ignore_index=True)  # as with three horizons of one outcome
    worse = frame.p.mask(frame.shop == "s3", frame.y - 1.6 * (frame.y - frame.p))
    old, new = (from_predictions(frame.y, p, X=frame[["day", "shop"]]) for p in (frame.p, worse))
    result = check_no_worse(new, baseline=Baseline.of(old, period="day"))
    assert (result.passed, result.segments[0].where) == (False, "where shop is s3")
