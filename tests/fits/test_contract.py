"""What every kind of model must do. A new kind needs a line in `benchmarks.kinds.KINDS`."""

import json

import numpy as np
import pytest

from benchmarks.kinds import KINDS, SEVERAL
from benchmarks.more_kinds import MORE
from pytest_autovi import Baseline, Fit, check, check_no_worse
from pytest_autovi.fits import registry
from pytest_autovi.fits.registry import as_fit, as_fits
from tests.simulated import holds_level

# The others take so long to fit that only the benchmark measures their false alarms closely.
SLOW = (
    "ARIMA",
    "SARIMAX",
    "Mixed",
    "Zero",
    "Hurdle",
    "GEE",
    "fe",
    "Panel",
    "Pooled",
    "Random",
    "Unobserved",
    "GLS,",
    "Beta",
)
OF_THE_MEAN = ("non-linearity", "bias")

EVERY = KINDS | SEVERAL

each_kind = pytest.mark.parametrize("kind", KINDS)
with_several_columns_too = pytest.mark.parametrize("kind", EVERY)


def model_of(kind, rng, n, bend=0.0):
    data, fit = EVERY[kind](rng, n, bend)
    return fit(**data)


def test_every_registered_kind_is_among_those_tested(rng):
    cases = [make(rng, 150, 0) for make in (*KINDS.values(), *(make for make, _ in MORE.values()))]
    models = [fit(**data) for data, fit in cases]
    tested = {type(getattr(model, "model", model)).__name__ for model in models}
    # lifelines' models come as fits, and only where it is installed.
    assert {name for package, name in registry.KINDS if package != "lifelines"} <= tested


@with_several_columns_too
def test_correct_models_seldom_fail(kind):
    runs = 8 if kind.startswith(SLOW) else 100 if kind in SEVERAL else 30
    assert holds_level(lambda rng: model_of(kind, rng, 400 if "5%" in kind else 150), runs)


@with_several_columns_too
def test_a_missing_square_is_named_with_its_cost_and_refits_see_it_too(kind, rng):
    fit = as_fits(model_of(kind, rng, 1500, 0.7))
    refits = 3 if getattr(fit, "refit", None) else 0
    result = check(fit, boot_draws=refits)
    assert any(finding.pattern in OF_THE_MEAN for finding in result.findings)
    for finding in json.loads(json.dumps(result.to_dict(), allow_nan=False))["findings"]:
        assert f"cost:  {finding['cost']['sentence']}" in str(result)
    assert len(result.boot_vss) == refits
    assert all(score > np.median(result.null_vss) for score in result.boot_vss)


@with_several_columns_too
def test_shuffled_rows_score_alike(kind, rng):
    data, fit = EVERY[kind](rng, 300, 0.1)
    a, b = (
        check(fit(**{name: values[rows] for name, values in data.items()}), null_draws=199)
        for rows in (slice(None), rng.permutation(300))
    )
    assert (a.vss, a.p_value) == pytest.approx((b.vss, b.p_value), abs=0.04)


@each_kind
def test_a_fit_is_plain_with_the_outcomes_metrics_and_is_no_worse_than_itself(kind, rng):
    fit = as_fit(model_of(kind, rng, 300))
    result, errors = check(fit, null_draws=19), fit.outcome - fit.fitted
    assert check(Fit(**vars(fit)), null_draws=19) == result
    assert result.n == len(errors) > 290
    assert result.metrics["mae"] == pytest.approx(np.average(abs(errors), weights=fit.weights))
    again = check_no_worse(fit, baseline=Baseline.of(fit))
    assert (again.passed, again.change.share) == (True, pytest.approx(0, abs=1e-5))
