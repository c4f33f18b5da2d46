import json
import random

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import pytest_autovi as autovi
from pytest_autovi import CannotCheck, check
from pytest_autovi.reports.text import message
from tests.simulated import homes, price_model


@settings(max_examples=30)
@given(
    st.integers(0, 999),
    st.floats(1e-6, 1e6),
    st.floats(0, 1e8),
    st.sampled_from(["area + rooms + city", "rooms + city"]),
    st.sampled_from([(), "heteroskedasticity"]),
)
def test_the_same_data_gets_the_same_verdict(seed, unit, offset, terms, allow):
    frame = homes(np.random.default_rng(seed), 150, 0.25)
    frame["price"] -= 2 * frame.area * ("area" not in terms)
    other = frame.sample(frac=1, random_state=seed).assign(
        price=lambda f: (f.price + offset) * unit, area=lambda f: f.area * 10.76
    )
    a, b = (
        check(smf.ols(f"price ~ {terms}", f).fit(), null_draws=199, allow=allow)
        for f in (frame, other)
    )
    assert (a.passed, a.view) == (b.passed, b.view)
    assert (a.vss, a.p_value) == pytest.approx((b.vss, b.p_value), abs=0.02)


def test_only_the_seed_moves_the_nulls_and_global_state_is_untouched(rng):
    model = price_model(rng)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    assert check(model) == check(model) != check(model, seed=1)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_two_data_sets_of_one_design_meet_other_nulls(rng):
    x = np.arange(200.0)
    fits = (autovi.from_predictions(x + e, x, family="normal") for e in rng.normal(size=(2, 200)))
    one, other = (autovi.null_residuals(fit, draws=1)[".resid"] for fit in fits)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.3


def test_nulls_do_not_repeat_the_stream_that_made_the_data():
    noise = np.random.default_rng(0).standard_normal(200, np.float32)
    fit = autovi.from_predictions(np.arange(200) + noise, np.arange(200), family="normal")
    assert abs(np.corrcoef(autovi.null_residuals(fit, draws=1)[".resid"], noise)[0, 1]) < 0.3


CELLS = st.sampled_from(
    [
        st.floats(),
        st.floats(-3, 3),
        st.floats(0, 1),
        st.floats(0, 1e50),
        st.floats(-1e-45, 1e-45),
        st.integers(0, 1),
        st.integers(0, 9),
        st.just(1.0),
        st.none() | st.floats(0.1, 9),
    ]
)


@st.composite
def tables(draw):
    n = draw(st.sampled_from([0, 1, 8, 9, 12, 35, 45]))
    return [draw(st.lists(draw(CELLS), min_size=n, max_size=n)) for _ in range(3)]


def verdict_or_refusal(run):
    try:
        result = run()
    except CannotCheck:
        return
    assert 0 < result.p_value <= 1
    assert result.passed == (not result.findings)
    assert "nan" not in message(result).split()
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(
    tables(),
    st.sampled_from(
        [None, "normal", "poisson", "binomial", "gamma", "residuals", "simulations", "weights"]
    ),
    st.sampled_from([(), "non-normality", "heteroskedasticity", "dispersion"]),
)
def test_any_table_gives_a_verdict_or_cannot_check(table, kind, allow):
    y, fitted, x = table

    def fit():
        if kind == "residuals":
            return autovi.from_residuals(fitted=fitted, resid=y, X={"x": x})
        if kind == "simulations":
            return autovi.from_simulations(y, fitted, simulations=[x, fitted] * 10)
        if kind == "weights":
            return autovi.from_predictions(y, fitted, weights=x)
        return autovi.from_predictions(y, fitted, X={"x": x}, family=kind)

    verdict_or_refusal(lambda: check(fit(), allow=allow, alpha=0.3, boot_draws=2))


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(tables(), st.none() | tables(), st.sampled_from([autovi.check_drift, autovi.check_no_worse]))
def test_any_two_tables_give_a_verdict_or_cannot_check(before, after, compare):
    def fit(y, fitted, x):
        return autovi.from_predictions(y, fitted, X={"x": x})

    after = after or [before[2], before[1], before[2]]
    verdict_or_refusal(
        lambda: compare(fit(*after), baseline=autovi.Baseline.of(fit(*before)), alpha=0.3)
    )
