"""The kinds whose new rows need more than `predict`, and users' own kinds."""

import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xarray
from linearmodels import PanelOLS
from sklearn.ensemble import HistGradientBoostingRegressor

import pytest_autovi as autovi
from benchmarks.kinds import clustered_noise, serial_noise
from pytest_autovi import CannotCheck, Fit, check, from_predictions, from_simulations
from pytest_autovi.fits import registry
from tests.simulated import first

TRAIN = 2000


@pytest.fixture
def series(rng):
    x = rng.normal(size=TRAIN + 400)
    return pd.DataFrame({"x": x, "y": 1 + x + serial_noise(rng, len(x), 0.8)})


@pytest.mark.parametrize(
    "fitted",
    [
        lambda f: sm.tsa.ARIMA(f.y, f[["x"]], (1, 0, 0)).fit(),
        lambda f: smf.glsar("y ~ x", f, rho=1).iterative_fit(6),
        lambda f: sm.tsa.AutoReg(f.y - f.x, 1).fit(),
    ],
)
def test_a_series_is_judged_one_step_ahead(series, fitted):
    model, new = fitted(series[:TRAIN]), series[TRAIN:]
    X, y = (None, new.y - new.x) if hasattr(model, "ar_lags") else (new[["x"]], new.y)
    result = check(model, X, y, alpha=0.005)
    assert result.passed
    assert result.metrics["rmse"] == pytest.approx(0.6, rel=0.1)
    assert not check(model, X, y + 3)


@pytest.fixture
def panel(rng):
    firm, year = np.arange(2400) % 40, np.arange(2400) // 40
    x = rng.normal(size=2400)
    return pd.DataFrame({"firm": firm, "year": year, "x": x, "y": x + clustered_noise(rng, firm)})


def test_absorbed_effects_carry_over_to_new_rows(panel):
    train, new = panel[:TRAIN], panel[TRAIN:]
    indexed = [part.set_index(["firm", "year"]) for part in (train, new)]
    for model, X in [
        (pyfixest.feols("y ~ x | firm", train, "iid"), new),
        (PanelOLS.from_formula("y ~ 1 + x + EntityEffects", indexed[0]).fit(), indexed[1]),
    ]:
        assert check(model, X, X.y, alpha=0.005).metrics["rmse"] == pytest.approx(0.7, rel=0.1)
        assert first(check(model, X, X.y + X.x**2 - 1))[0] == "non-linearity"


def test_thousands_of_absorbed_levels_need_no_dummy_matrix(rng):
    import tracemalloc

    n = 30_000
    frame = pd.DataFrame({"firm": np.arange(n) // 3, "x": rng.normal(size=n)})
    frame["y"] = frame.x + 0.5 * frame.x**2 + rng.normal(size=n)
    model = pyfixest.feols("y ~ x | firm", frame, "iid")
    tracemalloc.start()
    result = check(model, null_draws=19)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert first(result) == ("non-linearity", "x")
    assert peak < 100e6


def test_a_gee_on_new_rows_needs_their_groups(panel):
    model, new = smf.gee("y ~ x", "firm", panel[:TRAIN]).fit(), panel[TRAIN:]
    with pytest.raises(CannotCheck, match="groups="):
        check(model, new, new.y)
    assert check(model, new, new.y, groups=new.firm, alpha=0.005)


def test_a_quantile_estimator_is_held_to_its_coverage(rng):
    x = rng.uniform(0, 2, (20_400, 1))
    y = x[:, 0] + (1 + x[:, 0]) * rng.normal(size=len(x))
    model = HistGradientBoostingRegressor(
        loss="quantile", quantile=0.9, max_depth=2, random_state=0
    )
    result = check(model.fit(x[400:], y[400:]), x[:400], y[:400], alpha=0.005)
    assert (result.passed, result.metrics["coverage"]) == (True, pytest.approx(0.9, abs=0.04))

    flat = from_predictions(y, np.full(len(y), np.quantile(y, 0.9)), X=x, quantile=0.9)
    assert "the 90% quantile covers" in check(flat).findings[0].description


def test_a_posterior_predictive_array_is_read_by_its_named_axes(rng):
    x = rng.normal(size=200)
    y, drawn = x + rng.normal(size=200), x + rng.normal(size=(4, 50, 200))
    named = xarray.DataArray(drawn, dims=("chain", "draw", "row")).transpose("row", "chain", "draw")
    expected = check(from_simulations(y, x, simulations=drawn.reshape(200, 200)))
    assert check(from_simulations(y, x, simulations=named)) == expected


def test_a_registered_class_reports_sizes_in_its_outcomes_units(rng, monkeypatch):
    class Doubler:
        pass

    def adapter(model, X, y):
        return Fit(fitted=2 * X, resid=(y - 2 * X) / 10, y=y, held_out=True, unit="scaled residual")

    monkeypatch.setattr(registry, "_registered", {})
    autovi.register(Doubler, adapter)
    x, noise = rng.normal(size=(2, 500))
    [finding] = check(Doubler(), x, 2 * x + 30 + 10 * (noise - noise.mean())).findings
    assert finding.description == "predictions are 30 too low on average"
