"""No oddity, today or in the baseline, turns a gross fault into a pass."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.signal import lfilter

from pytest_autovi import (
    Baseline,
    CannotCheck,
    check,
    check_drift,
    check_no_worse,
    from_predictions,
    plot_density,
    plot_report,
    vss,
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
    frame["g"] = np.where(ROW < 10, "a", frame.g.replace("a", "b"))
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


@pytest.mark.parametrize("shape", [lambda t: 400 * (t - 0.5) ** 2, lambda t: np.exp(12 * t - 6)])
def test_hac_errors_excuse_no_gross_curve_in_time(rng, shape):
    t = np.linspace(0, 1, 200)
    model = sm.OLS(shape(t) + rng.normal(size=200), sm.add_constant(t))
    result = check(model.fit(cov_type="HAC", cov_kwds={"maxlags": 2}))
    assert result.findings[0].pattern == "non-linearity"


def test_dependence_is_tested_with_a_missing_date_and_with_long_ids(rng):
    x, group = rng.normal(size=600), np.arange(600) % 100
    days = pd.date_range("2024", periods=600).where(np.arange(600) != 5)
    y = pd.Series(x + lfilter([1], [1, -0.9], rng.normal(size=600)), days)
    for series in (y, y.set_axis(pd.date_range("2024", periods=600).date)):
        assert check(sm.OLS(series, sm.add_constant(x)).fit()).findings[0].pattern == "dependence"
    grouped = sm.OLS(x + 2 * rng.normal(size=100)[group] + rng.normal(size=600), sm.add_constant(x))
    result = check(grouped.fit(), groups=group + 890141032111185100)
    assert result.findings[0].effect.count == 100


def test_one_far_group_of_a_mixed_model_is_named(rng):
    group, x = np.repeat(np.arange(60), 8), rng.normal(size=480)
    y = x + np.r_[9, rng.normal(size=59)][group] + rng.normal(size=480)
    result = check(sm.MixedLM(y, sm.add_constant(x), group).fit())
    assert result.findings[0].rows == tuple(range(8))
    assert plot_report(result).axes


def test_the_score_is_the_networks_and_the_deciding_test_is_named(rng):
    x = rng.normal(size=300)
    model = sm.OLS(x + lfilter([1], [1, -0.7], rng.normal(size=300)), sm.add_constant(x)).fit()
    result = check(model, time=np.arange(300), against="fitted", alpha=0.01)
    assert result.vss == pytest.approx(vss(model.fittedvalues, model.resid), abs=0.05)
    assert "the test of dependence did" in str(result)
    assert "test of dependence" in plot_density(result).axes[0].get_xlabel()


def test_rows_that_are_fitted_exactly_are_no_unequal_spread(rng):
    firm, x = np.r_[np.arange(240) // 4, 60:120], rng.normal(size=300)
    frame = pd.DataFrame({"f": firm, "x": x, "y": x + 0.6 * x**2 + rng.normal(size=300)})
    result = check(sm.OLS.from_formula("y ~ x + C(f)", frame).fit())
    assert result.findings[0].pattern == "non-linearity"
