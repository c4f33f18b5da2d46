from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.signal import lfilter

from benchmarks.common import public
from benchmarks.kinds import clustered_noise
from pytest_autovi import CannotCheck, check, from_predictions, suggest_fix
from pytest_autovi.fits.estimates import Estimates
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.fixes.original import recipe_of
from pytest_autovi.fixes.recipe import Scope
from pytest_autovi.fixes.search import check_with_fix
from pytest_autovi.fixes.validation import Validation, cooks_distances
from pytest_autovi.views.arrangement import Arrangement


@pytest.fixture
def data(rng):
    n = 400
    frame = pd.DataFrame(
        {"x": rng.uniform(1, 20, n), "z": rng.normal(size=n), "firm": np.arange(n) % 40}
    )
    x, z, e = frame.x, frame.z, rng.normal(size=n)
    frame["years"] = rng.uniform(1, 5, n)
    frame['the "x"'] = x
    return frame.assign(
        logged=5 * np.log(x) + z + e / 2,
        grown=np.exp(x / 8 + z / 3 + e / 4),
        product=x + z + 0.2 * x * z + e,
        fan=x + z + e * np.exp(z / 2),
        both=(x - 10) ** 2 / 10 + e * np.exp(z / 2),
        counts=rng.poisson(frame.years * np.exp(x / 10) * rng.gamma(2, 0.5, n)),
        grouped=x + clustered_noise(rng, frame.firm.to_numpy()),
    )


def pasted(fix, data):
    scope = {"data": data}
    exec(fix.code, scope)
    return scope["model"]


@pytest.mark.parametrize(
    ("formula", "steps"),
    [
        ("logged ~ x + z", ["np.log(x) in place of x"]),
        ("logged ~ Q('the \"x\"') + z", ["np.log(Q("]),
        ("grown ~ x + z", ["np.log(grown) as the outcome"]),
        ("product ~ x + z", ["a term x:z"]),
        ("fan ~ x + z", ["HC3"]),
        ("both ~ x + z", ["a term I(x ** 2)", "HC3"]),
    ],
)
def test_the_simplest_fix_is_found_and_its_pasted_code_passes(data, formula, steps):
    data.loc[:4, "z"] = np.nan
    fix = suggest_fix(smf.ols(formula, data).fit())
    assert all(step.startswith(start) for step, start in zip(fix.steps, steps, strict=False))
    assert len(steps) <= len(fix.steps) <= len(steps) + 1  # a narrow pass is made surer
    model = pasted(fix, data)
    assert model.nobs == 395
    assert check(model).p_value == fix.result.p_value
    assert fix.result.passed
    assert "chosen on these same 395 rows" in str(fix)


def test_a_fix_imports_only_what_it_uses_and_replaces_untested_advice(data):
    result = check_with_fix(smf.ols("logged ~ x + z", data).fit())
    imports = ["import numpy as np", "import statsmodels.formula.api as smf", ""]
    assert result.fix.code.splitlines()[:-1] == imports
    assert "Try:" not in str(result)


def test_another_family_keeps_the_exposure(data):
    fix = suggest_fix(smf.poisson("counts ~ x", data, exposure=data.years).fit(disp=0))
    assert fix.steps[0] == "a negative binomial model"
    assert pasted(fix, data).params["x"] == pytest.approx(0.1, abs=0.03)
    assert 'exposure=data["years"]' in fix.code


def test_dependence_that_was_looked_for_gets_clustered_errors(data):
    fix = suggest_fix(smf.ols("grouped ~ x", data).fit(), groups=data.firm)
    assert check(pasted(fix, data), groups=data.firm)
    assert fix.model.cov_type == "cluster"


def test_nothing_covers_for_a_bad_row_or_is_offered_for_a_sound_model(data):
    assert suggest_fix(smf.ols("weight ~ height", public("carData::Davis")).fit()) is None
    assert suggest_fix(smf.ols("product ~ x * z", data).fit(), alpha=0.005) is None


def test_robust_errors_do_not_cover_for_a_curve_that_no_edit_mends(data):
    data["saw"] = data.fan + 2.5 * np.sign(np.sin(2.5 * data.x))
    result = check_with_fix(smf.ols("saw ~ x + z", data).fit())
    assert result.fix is None
    assert "there is no tested fix" in str(result)


def test_the_work_is_bounded_by_a_count(data, monkeypatch):
    fits, fit = [], Scope.fit
    monkeypatch.setattr(Scope, "fit", lambda self, recipe: fits.append(1) or fit(self, recipe))
    monkeypatch.setattr("pytest_autovi.fixes.search._CELLS_REFITTED", 5 * 400 * 3)
    data["saw"] = data.grown * (2 + np.sign(np.sin(2.5 * data.x)))
    suggest_fix(smf.ols("saw ~ x + z", data).fit())
    assert len(fits) == 1 + 5


def test_what_cannot_be_refitted_is_refused(data):
    with pytest.raises(CannotCheck, match="needs a statsmodels result"):
        suggest_fix(from_predictions(data.logged, data.x))
    model = smf.ols("logged ~ x + z", data).fit()
    data["logged"] = data.grown
    with pytest.raises(CannotCheck, match="can't be fitted again as it was"):
        suggest_fix(model)


def test_an_edit_that_predicts_no_better_is_not_offered_though_it_would_pass(data, monkeypatch):
    monkeypatch.setattr(Validation, "gains", lambda *given: {})
    assert suggest_fix(smf.ols("product ~ x + z", data).fit()) is None


def test_a_gain_is_that_of_refitting_without_each_row(data):
    rows = data[:30]

    def score(formula):
        fits = (smf.ols(formula, rows.drop(k)).fit().predict(rows.loc[[k]]) for k in rows.index)
        return -15 * np.log(np.square(rows.logged - pd.concat(fits)).sum())

    model = smf.ols("logged ~ x", rows).fit()
    recipe, scope = recipe_of(model)
    edit = recipe.edited("", terms=(*recipe.terms, ("x", "z")))
    gains = Validation(scope, np.arange(30)).gains(
        recipe, Estimates.of(as_fit(model)), [edit], Arrangement()
    )
    assert gains[edit] == pytest.approx(score("logged ~ x + x:z") - score("logged ~ x"))


def test_a_fix_shows_what_it_does_to_the_coefficients(data):
    model = smf.ols("grown ~ x + z", data).fit()
    fix = suggest_fix(model)
    for shown in fix.coefficients:
        assert (shown.before, shown.after) == (
            model.params[shown.term],
            fix.model.params[shown.term],
        )
    assert "All coefficients are now in units of np.log(grown), not of grown." in str(fix)
    fix = suggest_fix(smf.ols("logged ~ x + z", data).fit())
    assert fix.coefficients[0].new_term == "np.log(x)"
    assert "The terms in x have changed" in str(fix)
    assert suggest_fix(smf.ols("product ~ x + z", data).fit()).coefficients[0].after is None


def test_robust_errors_are_preferred_to_another_scale():
    model = smf.ols("re78 ~ treat + age + educ + re75", public("causaldata::nsw_mixtape")).fit()
    assert suggest_fix(model).steps == ("HC3 standard errors",)


def test_with_a_focus_its_term_and_the_outcome_stay(data, rng):
    data["treat"] = rng.random(400) < (data.x / 20) ** 4
    data["y"] = np.exp(data.x / 6 + rng.normal(size=400) / 20) + data.treat
    fix = suggest_fix(smf.ols("y ~ treat + x", data).fit(), focus="treat")
    [shown] = fix.coefficients
    assert fix.formula.startswith("y ~ treat + ")
    assert fix.formula.count("treat") == 1
    assert abs(shown.after - 1) < 0.7 < abs(shown.before - 1)


@pytest.mark.parametrize("option", ["groups", "extra"])
def test_group_labels_never_become_numbers(data, option):
    fix = suggest_fix(smf.ols("grouped ~ x", data).fit(), **{option: data.firm})
    assert "firm" not in fix.formula.replace("C(firm)", "")


@pytest.mark.parametrize("formula", ["y ~ z + t", "y ~ z"])
@pytest.mark.parametrize("serial", [0, 0.6])
def test_hac_errors_do_not_cover_for_a_step(data, rng, formula, serial):
    data["t"] = np.arange(400)
    data["y"] = data.z + 12 * (data.t > 130) + lfilter([1], [1, -serial], rng.normal(size=400))
    fix = suggest_fix(smf.ols(formula, data).fit(), time=data.t)
    assert fix.steps[0] == "a term I(t > 130)"


def test_a_fix_that_leaves_a_weak_departure_says_so(data):
    fix = suggest_fix(smf.ols("logged ~ x + z", data).fit())
    weak = replace(fix, result=replace(fix.result, severity="weak", p_value=0.01))
    assert "What is left is significant (p = 0.01), but too weak to fail" in str(weak)


def test_the_search_turns_back_from_a_dead_end():
    model = smf.ols("accel ~ event + mag + dist", public("datasets::attenu")).fit()
    assert suggest_fix(model).result.passed


def test_no_fix_passes_by_bending_to_reach_an_outlier():
    races = public("DAAG::hills2000").dropna()
    model = smf.ols("timef ~ dist + climb + time", races).fit()
    [row] = check(model).findings[0].rows
    fix = suggest_fix(model)
    assert fix is None or fix.model.get_influence().cooks_distance[0][row] < 1


@pytest.mark.parametrize("family", [sm.families.Gaussian(), sm.families.Poisson()])
def test_cooks_distances_are_those_of_statsmodels(data, family):
    model = smf.glm("counts ~ x + z", data, family=family).fit(scale="X2")
    theirs = model.get_influence().cooks_distance[0]
    assert cooks_distances(Estimates.of(as_fit(model))) == pytest.approx(theirs, rel=1e-3)
