"""No row can be read from a baseline, also by subtracting one table from another."""

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings, strategies as st

from pytest_autovi import Baseline, check, check_no_worse, from_predictions


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(30, 900))
def test_every_stored_figure_covers_twenty_rows(seed, n):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.lognormal(0, 2, n), "g": rng.zipf(1.6, n).astype(str)})
    X.loc[:2, "x"] = np.nan
    y = rng.normal(size=n)
    stored = Baseline.of(
        from_predictions(y, rng.normal(size=n), X=X), period=rng.zipf(1.3, n)
    ).document
    for table in filter(None, [stored.periods.errors, *(view.errors for view in stored.views)]):
        for k, rows in enumerate(table.rows):
            assert rows >= 20 or not (rows or table.bias[k] or table.losses["squared"][k])
    for view in stored.views:
        assert all((X.g == level).sum() >= 20 for level in view.axis.levels)
        assert not {*view.axis.bounds, *(view.inputs.range or ())} & {*X.x}
    assert all(min(pairing.rows) >= 20 for pairing in stored.pairings)


def figures(data):
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else None
    return [data] if parts is None else [value for part in parts for value in figures(part)]


@pytest.mark.parametrize("column", ["y", "p", "x"])
def test_no_figure_tells_how_wild_a_row_is(rng, column):
    frame = pd.DataFrame(rng.normal(50, 5, (900, 3)), columns=[*"ypx"])

    def stored(wild):
        rows = frame.assign(**{column: frame[column].mask(frame.index == 7, wild)})
        made = Baseline.of(from_predictions(rows.y, rows.p, X=rows[["x"]]), period=rows.index // 90)
        data = yaml.safe_load(made.text)
        del data["pairings"]  # the row's group moves with its outcome
        return [value for value in figures(data) if isinstance(value, float)]

    assert stored(1e6) == pytest.approx(stored(9e6), abs=0.11)


def test_wild_rows_are_capped_on_both_sides_and_called_so(rng):
    y = np.r_[1e6, rng.normal(size=999)]
    stored = Baseline.of(from_predictions(y, 0 * y))
    assert check_no_worse(from_predictions(y, 0 * y), baseline=stored)
    result = check_no_worse(from_predictions(y, rng.normal(0, 0.4, 1000)), baseline=stored)
    assert "the capped RMSE grew" in result.findings[0].description
    assert result.metrics["rmse"] == pytest.approx(1e6 / 1000**0.5, rel=1e-3)


def test_a_row_that_is_wild_only_in_its_own_shop_is_withheld(rng):
    scale, shop = np.repeat([1.0, 1000], 100), np.repeat(["small", "large"], 100)
    y = scale * rng.normal(size=200) + 900 * (np.arange(200) == 0)
    table = Baseline.of(from_predictions(y, 0 * y, X={"shop": shop})).document.views[1].errors
    assert (table.bias[1], table.losses["squared"][1], table.losses["absolute"][1]) == (None,) * 3


def test_subtracting_tables_does_not_give_a_lone_rows_error(rng):
    guesses, errors = [], []
    for _ in range(40):
        y, g = rng.normal(size=201), np.r_[["alone"], rng.choice([*"ab"], 200)]
        stored = Baseline.of(from_predictions(y, np.zeros(201), X={"g": g})).document
        table = stored.views[1].errors
        known = [np.sum(g == level) for level in "ab"]  # even for a reader who knows the counts
        guesses.append(201 * stored.metrics["bias"] - np.dot(known, table.bias[:2]))
        errors.append(y[0])
    assert np.std(np.subtract(guesses, errors)) > np.std(errors)


def test_a_rare_level_is_named_by_its_rows_positions(rng):
    who = np.r_[["ann@example.org"] * 3, rng.choice([*"abc"], 297)]
    result = check(
        from_predictions(
            rng.normal(size=300) + 30 * (np.arange(300) < 3), np.zeros(300), X={"who": who}
        )
    )
    assert sorted(result.findings[0].rows) == [0, 1, 2]
    assert "example.org" not in str(result) + str(result.to_dict())
