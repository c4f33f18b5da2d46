"""Broken inputs by one rule: each incident, crossed with what must not matter."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.incidents import OF_LEVELS, OF_NUMBERS
from pytest_autovi import Baseline, check_drift, from_predictions
from pytest_autovi.cli import main
from tests.simulated import first

START = pd.Timestamp("2024-01-01")


def night(rng, day, n=200):
    date = START + pd.Timedelta(days=day)
    columns = {
        "date": date,
        "hours_per_week": rng.lognormal(3, 1, n),
        "size": rng.integers(2e8, 9e9, n),
        "oil": rng.normal(70, 5),
        "region": rng.choice(["North", "South", "East", "West"], n),
        "code": [f"S{k}" for k in rng.integers(1500, size=n)],
        "a": date.month,
        "b": date.month_name(),
        "c": date.day_name(),
        "d": np.sin(date.day_of_year / 58),
        "e": date.day_of_year,
        "f": date.year,
        "p": rng.normal(100, 20, n),
    }
    return pd.DataFrame(columns)


def fit(frame):
    return from_predictions(None, frame.p, X=frame.drop(columns="p"))


def broken(frame, usual, incident, column, rng):
    if incident == "half the levels gone":
        return frame[frame[column] > "P"]
    values = (OF_NUMBERS | OF_LEVELS)[incident](frame[column], usual[column], rng)
    return frame.assign(**{column: values})


@pytest.fixture(scope="module")
def usual():
    rng = np.random.default_rng(4)
    return pd.concat([night(rng, day) for day in range(35)], ignore_index=True)


@pytest.fixture(scope="module")
def baseline(usual):
    return Baseline.of(fit(usual))


CASES = [(incident, column) for incident in OF_NUMBERS for column in ("hours_per_week", "size")]
CASES += [(incident, "region") for incident in OF_LEVELS]
CASES += [("all codes new", "code"), ("negated", "oil"), ("another unit", "oil")]


@pytest.mark.parametrize(("incident", "column"), CASES)
def test_an_incident_is_named_on_a_small_night_and_after_a_broken_one(
    rng, usual, baseline, incident, column
):
    was = usual.date == START
    spoilt = Baseline.of(
        fit(pd.concat([broken(usual[was], usual, incident, column, rng), usual[~was]]))
    )
    assert any(column in note and "2024-01-01" in note for note in spoilt.notes)
    for stored, rows in ((baseline, 40), (spoilt, 200)):
        tonight = broken(night(rng, 40, rows), usual, incident, column, rng)
        assert first(check_drift(fit(tonight), baseline=stored)) == ("broken input", column)


@pytest.mark.parametrize("rows", [25, 200, 3000])
def test_sound_nights_pass_as_the_calendar_moves_on(rng, baseline, rows):
    assert not [note for note in baseline.notes if "broken" in note]
    nights = (night(rng, day, rows).assign(oil=70.0) for day in range(40, 440, 20))
    assert all(
        check_drift(fit(tonight), baseline=baseline, max_input_shift=9) for tonight in nights
    )


def test_a_stability_limit_is_quiet_about_columns_that_are_set_once_a_night(rng, baseline):
    assert check_drift(fit(night(rng, 40, 3000)), baseline=baseline, max_input_shift=0.25)


def test_without_periods_a_constant_column_fails_and_says_why(rng, usual):
    columns = ["p", "c", "region"]
    stored, tonight = Baseline.of(fit(usual[columns])), fit(night(rng, 40)[columns])
    result = check_drift(tonight, baseline=stored)
    assert first(result) == ("broken input", "c")
    assert any("period=" in note and "exempt=" in note for note in result.notes)
    assert check_drift(tonight, baseline=stored, exempt="c")


def test_half_the_series_of_one_row_a_night_are_missed(rng):
    frame = pd.DataFrame({"shop": np.tile(np.arange(60).astype(str), 30), "p": rng.random(1800)})
    stored = Baseline.of(fit(frame), period=np.arange(1800) // 60)
    assert check_drift(fit(frame[:60]), baseline=stored)
    assert "gone" in check_drift(fit(frame[:30]), baseline=stored).findings[0].description


@pytest.mark.parametrize("name", ["d.csv", "d.parquet"])
def test_another_letter_case_fails_from_any_source(rng, baseline, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    baseline.save("b.yaml")
    tonight = night(rng, 40)
    tonight.loc[:70, "region"] = tonight.region.str.upper()
    tonight.to_csv(name, index=False) if name == "d.csv" else tonight.to_parquet(name)
    run = CliRunner().invoke(main, f"drift {name} --prediction p --baseline b.yaml")
    assert run.exit_code == 1
    assert "in another letter case" in run.stdout


def test_rare_codes_are_not_in_the_file(baseline):
    assert "S14" not in baseline.text.replace("sketch", "").partition("name: code")[2][:200]
    assert not baseline.document.views[5].axis.levels


def test_a_limit_on_one_column_takes_the_place_of_the_rule(rng, baseline):
    def finding(rows, limit):
        tonight = night(rng, 40)
        tonight.loc[: rows - 1, "size"] = np.nan
        result = check_drift(fit(tonight), baseline=baseline, limits={"size": {"missing": limit}})
        return [f.title for f in result.findings]

    assert (finding(6, 0.02), finding(100, 0.6)) == (["past a limit in size"], [])


def test_many_rows_out_of_range_are_in_the_headline_and_no_rmse_is_promised(rng):
    x = rng.uniform(0, 10, 2000)
    stored = Baseline.of(from_predictions(rng.normal(size=2000), 0 * x + x % 1, X={"x": x}))
    result = check_drift(from_predictions(None, x % 1, X={"x": x + 5}), baseline=stored)
    assert (result.passed, result.expected_rmse, result.p_value) == (True, None, None)
    assert "have left the baseline's range of x" in str(result).splitlines()[0]
