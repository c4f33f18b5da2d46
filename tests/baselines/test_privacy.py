"""No row can be read from a baseline, also by subtracting one table from another."""

import numpy as np
import pandas as pd
from hypothesis import given, settings, strategies as st

from pytest_autovi import Baseline, check, from_predictions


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
        assert not {*view.axis.bounds} & {*X.x}
    assert all(len(pairing.starts) <= n / 20 for pairing in stored.pairings)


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
