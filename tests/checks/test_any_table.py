"""Any table gives a verdict or a clear refusal, and most of these reach a verdict."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pytest_autovi as autovi
from pytest_autovi import CannotCheck, check
from pytest_autovi.reports.text import message

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "shares": lambda rng, n: rng.random(n),
    "flags": lambda rng, n: rng.integers(0, 2, n) * 1.0,
    "counts": lambda rng, n: rng.poisson(2, n) * 1.0,
    "amounts": lambda rng, n: rng.lognormal(0, 3, n),
    "sparse": lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.1),
    "constant": lambda rng, n: np.ones(n),
}
# For each kind of fit: the outcomes and the means that it takes.
KINDS = {
    None: (COLUMNS, COLUMNS),
    "normal": (COLUMNS, COLUMNS),
    "poisson": (["counts", "flags"], ["shares", "amounts", "constant"]),
    "negative binomial": (["counts", "flags"], ["shares", "amounts", "constant"]),
    "binomial": (["flags"], ["shares"]),
    "gamma": (["amounts", "shares"], ["amounts", "constant"]),
    "tweedie": (["sparse", "amounts"], ["amounts", "constant"]),
    **dict.fromkeys(["residuals", "simulations", "weights", "quantile"], (COLUMNS, COLUMNS)),
}
ODD = [np.nan, 0.0, 1.0, -1.0, 0.5, 1e9, 1e45, 1e-45]


@st.composite
def tables(draw, kind):
    rng, n = (
        np.random.default_rng(draw(st.integers(0, 99))),
        draw(st.sampled_from([45, 120, 35, 9])),
    )
    columns = [
        COLUMNS[draw(st.sampled_from([*names]))](rng, n) for names in (*KINDS[kind], COLUMNS)
    ]
    for column, row, value in draw(
        st.lists(st.tuples(st.integers(0, 2), st.integers(0, 8), st.sampled_from(ODD)), max_size=2)
    ):
        columns[column][row] = value
    return columns


def fit(kind, y, fitted, x):
    if kind == "residuals":
        return autovi.from_residuals(fitted=fitted, resid=y, X={"x": x})
    if kind == "simulations":
        return autovi.from_simulations(y, fitted, simulations=[np.roll(y, k) for k in range(1, 21)])
    more = {"weights": {"weights": abs(x) + 0.1}, "quantile": {"quantile": 0.8}}.get(
        kind, {"family": kind}
    )
    return autovi.from_predictions(y, fitted, X={"x": x, "g": np.where(x > 0.5, "a", "b")}, **more)


def reaches_a_verdict(run):
    try:
        result = run()
    except CannotCheck:
        return False
    assert result.p_value is None or 0 < result.p_value <= 1
    assert result.passed == (not result.findings)
    assert not {"nan", "inf"} & {*message(result).replace(",", " ").split()}
    json.dumps(result.to_dict(), allow_nan=False)
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_one_table(kind):
    reached = []
    allows = [
        "non-normality",
        "heteroskedasticity",
        "dispersion",
        "outliers",
        "interaction",
        "dependence",
    ]

    @settings(max_examples=40)
    @given(
        tables(kind),
        st.lists(st.sampled_from(allows), max_size=2),
        st.sampled_from(["time", "groups", "extra"]),
    )
    def run(table, allow, option):
        options = {
            option: np.arange(len(table[0])) // 2,
            "alpha": 0.3,
            "null_draws": 19,
            "boot_draws": 2,
        }
        reached.append(reaches_a_verdict(lambda: check(fit(kind, *table), allow=allow, **options)))

    run()
    assert np.mean(reached) > 0.5


@pytest.mark.parametrize("compare", [autovi.check_drift, autovi.check_no_worse])
@pytest.mark.parametrize("kind", [None, "poisson", "binomial", "weights", "quantile"])
def test_two_tables(kind, compare):
    reached = []

    @settings(max_examples=40)
    @given(tables(kind), tables(kind), st.booleans(), st.booleans())
    def run(before, after, same_rows, periods):
        after = [before[0], before[1][::-1], before[2]] if same_rows else after
        period = np.arange(len(before[0])) // 20 if periods else None

        def compared():
            baseline = autovi.Baseline.of(fit(kind, *before), period=period)
            return compare(fit(kind, *after), baseline=baseline, alpha=0.3, null_draws=19)

        reached.append(reaches_a_verdict(compared))

    run()
    assert np.mean(reached) > 0.25
