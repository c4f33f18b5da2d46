"""Survival, ordinal, multinomial, instrumented and mixed models."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.robust.robust_linear_model import RLMResults
from statsmodels.sandbox.regression.gmm import LinearIVGMM
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from benchmarks.common import public
from benchmarks.more_kinds import MORE
from benchmarks.textbook_kinds import CASES, said
from pytest_autovi import Baseline, CannotCheck, check, from_predictions, plot_report, register
from pytest_autovi.fits import registry
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.fits.survival import RiskSets
from tests.simulated import holds_level

pytestmark = pytest.mark.filterwarnings("ignore:Rows with missing", "ignore:Inputs contain missing")


def model_of(kind, rng, n, size=0.0):
    data, fit = MORE[kind][0](rng, n, size)
    return fit(**data)


@pytest.mark.parametrize("kind", [kind for kind in MORE if "," not in kind])
def test_correct_models_seldom_fail(kind):
    assert holds_level(lambda rng: model_of(kind, rng, 150), 20 if "IV" in kind else 8)


@pytest.mark.parametrize("kind", MORE)
def test_its_fault_is_named_with_a_cost_whatever_the_order_of_the_rows(kind, rng):
    if kind == "FirstDifferenceOLS":
        pytest.importorskip("linearmodels", "7.1")  # earlier fits depend on the order of the rows
    data, fit = MORE[kind][0](rng, 900, 0.7)
    result, shuffled = (
        check(fit(**{name: values[rows] for name, values in data.items()}))
        for rows in (slice(None), rng.permutation(900))
    )
    for each in (result, shuffled):
        findings = json.loads(json.dumps(each.to_dict(), allow_nan=False))["findings"]
        assert any(f["pattern"] == MORE[kind][1] and f["cost"] for f in findings)


@pytest.mark.parametrize(
    ("data", "model", "expected"),
    [
        ("survival::veteran", "PHReg", "non-proportional hazards for karno"),
        ("survival::cancer", "PHReg", "passes"),
        ("survival::pbc", "PHReg, bilirubin", "non-linearity against bili"),
        ("survival::pbc", "PHReg, its log", "passes"),
        ("MASS::housing", "OrderedModel", "passes"),
        ("carData::WVS", "OrderedModel", "non-proportional odds for country"),
        ("wooldridge::mroz", "IV2SLS", "passes"),
        ("MASS::epil", "PoissonBayesMixedGLM", "dispersion"),
        ("MASS::epil", "fepois", "dispersion"),
        ("datasets::AirPassengers", "ETSModel, no season", "dependence"),
    ],
)
def test_textbook_cases(data, model, expected):
    assert expected in said(CASES[data, model]())


def test_the_hazard_ratios_by_period_are_those_of_separate_fits_and_are_drawn():
    data = public("survival::veteran")
    model = smf.phreg("time ~ karno", data, status=data.status, ties="efron").fit()
    result = check(model)
    early = data.status * (data.time <= 31)
    alone = smf.phreg("time ~ karno", data, status=early, ties="efron").fit()
    assert result.findings[0].effect.low == pytest.approx(alone.params[0], rel=0.01)
    assert plot_report(result).axes[0].get_ylabel() == "log hazard ratio"
    assert "baseline:" not in str(result)
    assert check(model, allow="non-proportional hazards", alpha=0.001)


def test_risk_sets_keep_to_strata_and_late_entries(rng):
    x, strata, entry = rng.normal(size=300), rng.integers(3, size=300), rng.uniform(0, 1, 300)
    time, event = np.ceil(8 * (entry + rng.exponential(np.exp(-x)))) / 8, rng.random(300) < 0.7
    model = sm.PHReg(time, x[:, None], event * 1, entry, strata, ties="efron")
    risk, sets = np.exp(0.4 * x), RiskSets(time, event, entry, strata)
    score = model.score(np.array([0.4]))[0]
    assert sets.schoenfeld(x, risk)[0].sum() == pytest.approx(score)
    assert x @ (event - sets.expected(risk)) == pytest.approx(score)


def test_a_survival_model_is_not_held_to_a_baseline(rng):
    with pytest.raises(CannotCheck, match="survival model has no errors"):
        Baseline.of(model_of("PHReg", rng, 100))


def test_lifelines_needs_its_frame_and_agrees_with_statsmodels():
    lifelines = pytest.importorskip("lifelines")
    data = public("survival::veteran")
    model = lifelines.CoxPHFitter().fit(
        data, "time", "status", formula="karno + trt", strata="celltype"
    )
    theirs = smf.phreg(
        "time ~ karno + trt", data, status=data.status, strata=data.celltype, ties="efron"
    )
    assert as_fit(model, data).resid == pytest.approx(as_fit(theirs.fit()).resid, abs=1e-3)
    for given in ((), (data[:100],), (data.assign(karno=2 * data.karno),)):
        with pytest.raises(CannotCheck, match="Give the frame that it was fitted to"):
            check(model, *given)


def test_classes_are_checked_on_new_rows(rng):
    model, (new, _) = model_of("MNLogit", rng, 5000), MORE["MNLogit"][0](rng, 1500, 0.7)
    assert check(model, new["X"], new["y"]).findings[0].output.startswith("class")


def test_an_ets_model_goes_on_to_the_rows_that_follow():
    y = public("datasets::AirPassengers").value.to_numpy(float)
    model = ETSModel(y[:120], "mul", "add", seasonal="mul", seasonal_periods=12).fit(disp=0)
    assert as_fit(model, None, y[120:]).fitted[0] == pytest.approx(model.forecast(1)[0])


def test_fepois_lines_up_a_column_after_dropping_groups_of_zeros():
    import pyfixest

    data = public("MASS::epil")
    fit = as_fit(pyfixest.fepois("y ~ period | subject", data, "iid"))
    assert fit.n < len(data)
    assert fit.y == pytest.approx(data.y.to_numpy()[fit.rows.kept])


def test_no_refusal_sends_an_instrumented_fit_to_its_predictions(rng):
    x, z, y = rng.normal(size=(3, 100))
    with pytest.raises(CannotCheck, match="no model with instruments or censoring does"):
        check(LinearIVGMM(y, x[:, None], z[:, None]).fit())
    with pytest.raises(CannotCheck, match="doesn't claim to predict"):
        check(model_of("IV2SLS", rng, 100), np.c_[x, z], y)


@pytest.mark.parametrize("named", [lambda r: RLMResults, type, lambda r: sm.RLM])
def test_register_takes_a_results_class_its_wrapper_or_its_model(rng, monkeypatch, named):
    monkeypatch.setattr(registry, "_registered", {})
    results = sm.RLM(rng.normal(size=100), sm.add_constant(rng.normal(size=100))).fit()
    register(named(results), lambda r, X, y: from_predictions(r.model.endog, r.fittedvalues))
    assert check(results).n == 100


def test_times_too_coarse_for_a_cox_model_are_refused(rng):
    x = rng.normal(size=(500, 1))
    with pytest.raises(CannotCheck, match="Times are so coarse"):
        check(sm.PHReg(np.ceil(rng.exponential(np.exp(-x[:, 0]))), x).fit())


@pytest.mark.parametrize("kind", ["PooledOLS", "RandomEffects"])
def test_a_panel_without_fixed_effects_is_checked_on_new_entities(kind):
    import linearmodels

    data = public("wooldridge::wagepan").set_index(["nr", "year"])
    model = getattr(linearmodels, kind).from_formula("lwage ~ 1 + educ", data[:3200]).fit()
    assert check(model, data[3200:], data.lwage[3200:]).n == len(data) - 3200
