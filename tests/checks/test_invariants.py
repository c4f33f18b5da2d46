import random

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st

import pytest_autovi as autovi
from pytest_autovi import check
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
