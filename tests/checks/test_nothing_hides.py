"""No oddity, today or in the baseline, turns a gross fault into a pass."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pytest_autovi import (
    Baseline,
    CannotCheck,
    check,
    check_drift,
    check_no_worse,
    from_predictions,
)

N = 600
ROW = np.arange(N)

FAULTS = {
    "halved": lambda f: f.assign(p=f.p / 2),
    "a curve": lambda f: f.assign(y=f.y + 4 * (f.x - 0.5).abs() * 10),
    "one level off": lambda f: f.assign(y=f.y + 25 * (f.g == "a")),
}
ODDITIES = {
    "none": lambda f: f,
    "a wild outcome": lambda f: f.assign(y=f.y.mask(ROW == 3, 1e9)),
    "wild outcomes both ways": lambda f: f.assign(y=f.y.mask(ROW < 6, 1e6 * (-1.0) ** ROW)),
    "a wild prediction": lambda f: f.assign(p=f.p.mask(ROW == 3, 1e9)),
    "a wild feature": lambda f: f.assign(x=f.x.mask(ROW == 3, 1e12)),
    "an empty column": lambda f: f.assign(z=np.nan),
    "a stuck column": lambda f: f.assign(z=1.0),
    "a moved column": lambda f: f.assign(z=f.z + 1000),
    "lone levels": lambda f: f.assign(g=f.g.mask(ROW < 10, pd.Series(ROW).astype(str))),
    "one negative outcome": lambda f: f.assign(y=f.y.mask(ROW == 3, -1)),
    "one fractional outcome": lambda f: f.assign(y=f.y.mask(ROW == 3, 2.5)),
}

each_fault = pytest.mark.parametrize("fault", FAULTS)
each_oddity = pytest.mark.parametrize("oddity", ODDITIES)


def rows(rng):
    frame = pd.DataFrame(
        {"x": rng.random(N), "z": rng.normal(size=N), "g": rng.choice([*"abcd"], N)}
    )
    frame["p"] = 20 + 20 * frame.x
    return frame.assign(y=np.rint(frame.p + 3 * rng.normal(size=N)))


def fit(frame):
    return from_predictions(frame.y, frame.p, X=frame[["x", "z", "g"]])


def is_green(run):
    try:
        return run().passed
    except CannotCheck:
        return False


@each_fault
@each_oddity
@pytest.mark.parametrize("allow", [(), "outliers"])
def test_predictions(rng, fault, oddity, allow):
    assert not is_green(lambda: check(fit(ODDITIES[oddity](FAULTS[fault](rows(rng)))), allow=allow))


@each_oddity
@pytest.mark.parametrize("errors", ["nonrobust", "HC3"])
def test_a_regression(rng, oddity, errors):
    frame = ODDITIES[oddity](FAULTS["a curve"](rows(rng))).fillna(0)
    assert not is_green(lambda: check(smf.ols("y ~ x + z + g", frame).fit(cov_type=errors)))


@each_fault
@each_oddity
@pytest.mark.parametrize("side", ["today", "baseline", "both"])
@pytest.mark.parametrize("how", ["drift", "unpaired", "paired"])
def test_comparisons(rng, fault, oddity, side, how):
    old = rows(rng)
    new = rows(rng) if how != "paired" else old
    if how == "paired":  # the same outcomes, so the fault is in the predictions
        new = new.assign(p=new.y - FAULTS[fault](new).eval("y - p"))
    else:
        new = FAULTS[fault](new)
    old = old if side == "today" else ODDITIES[oddity](old)
    new = new if side == "baseline" else ODDITIES[oddity](new)
    compare, options = (
        (check_drift, {"allow": "broken input"}) if how == "drift" else (check_no_worse, {})
    )
    assert not is_green(lambda: compare(fit(new), baseline=Baseline.of(fit(old)), **options))


@pytest.mark.parametrize(
    "lacking",
    [lambda f: ROW % 8 == 0, lambda f: f.x > 0.97, lambda f: (f.g == "a") & (f.x < 2) & (ROW < 30)],
    ids=["many", "in a range", "in a level"],
)
def test_missing_predictions_that_are_many_or_gathered_do_not_pass(rng, lacking):
    frame = rows(rng)
    frame.loc[(frame.g == "a") & (ROW >= 30), "g"] = "b"
    with pytest.raises(CannotCheck, match="prediction"):
        check(fit(frame.assign(p=frame.p.mask(lacking(frame)))))


def test_missing_predictions_are_excused_by_missing_inputs(rng):
    frame = rows(rng)
    frame.loc[:99, ["x", "p"]] = np.nan
    assert check(fit(frame), alpha=0.005).n_dropped == 100


def test_a_wild_night_in_the_baseline_hides_no_gross_fault(rng):
    old = pd.concat([rows(rng).assign(day=day) for day in range(12)], ignore_index=True)
    old.loc[old.day == 3, "y"] *= 30
    baseline = Baseline.of(fit(old), period=old.day)
    assert check_drift(fit(rows(rng)), baseline=baseline)
    assert not check_drift(fit(FAULTS["halved"](rows(rng))), baseline=baseline)
