import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks import focus
from benchmarks.kinds import clustered_noise
from pytest_autovi import CannotCheck, check, from_predictions, suggest_fix


def failures(rng, family, fault, runs):
    X = pd.DataFrame(rng.normal(size=(600, 2)))
    return sum(not check(focus.model(rng, X, family, fault, 2.5), focus="x1") for _ in range(runs))


@pytest.mark.parametrize(
    ("family", "fault"),
    [
        ("normal", "a curve in a confounder"),
        ("normal", "a small and noisier arm"),
        ("normal", "wild rows in a small arm"),
        ("poisson", "overdispersion"),
        ("binomial", "a curve in a confounder"),
    ],
)
def test_what_spoils_the_interval_fails(rng, family, fault):
    assert failures(rng, family, fault, 10) >= 8


@pytest.mark.parametrize(
    "fault", ["none", "skew", "a fan in a covariate", "a curve in an unrelated covariate"]
)
def test_what_does_not_passes(rng, fault):
    assert failures(rng, "normal", fault, 20) <= 4


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(600, 2)), columns=["z", "e"])
    return frame.assign(arm=rng.choice(["a", "b"], 600), firm=np.arange(600) % 30)


def test_a_harmless_fault_becomes_a_note(data):
    result = check(smf.ols("I(z ** 2 + e) ~ arm + z", data).fit(), focus="arm", alpha=0.005)
    assert str(result).startswith("No fault was found to spoil the estimate of arm")
    assert "Not shown to harm the focus: strong non-linearity against z" in result.notes[0]


def test_a_faint_curve_in_a_confounder_is_named_with_what_it_does(data):
    data["treat"] = (data.z.abs() > 1) ^ (data.firm == 0)
    model = smf.ols("I(0.5 * z ** 2 + e) ~ treat + z", data).fit()
    [finding, *_] = check(model, focus="treat").findings
    assert (finding.view, finding.cost.before) == ("z", model.params["treat[T.True]"])
    assert abs(finding.cost.after) < finding.cost.before / 2


def test_a_curve_in_the_focus_itself_fails(data):
    assert not check(smf.ols("I(z ** 2 + e) ~ arm + z", data).fit(), focus="z")


def test_clusters_harm_a_term_that_is_set_by_cluster_until_its_errors_allow_for_them(data, rng):
    data["y"], data["treat"] = clustered_noise(rng, data.firm.to_numpy()), data.firm % 2
    model = smf.ols("y ~ treat + z", data)
    assert check(model.fit(), focus="treat", groups=data.firm).findings[0].pattern == "dependence"
    assert check(model.fit(), focus="z", groups=data.firm, alpha=0.005)
    assert check(model.fit(cov_type="cluster", cov_kwds={"groups": data.firm}), focus="treat")


def test_a_typo_that_moves_the_coefficient_fails_under_robust_errors_too(data):
    data.loc[3, "e"] = 5000
    result = check(smf.ols("e ~ arm + z", data).fit(cov_type="HC3"), focus="arm")
    assert result.findings[0].rows == (3,)


def test_an_unknown_term_and_a_model_without_coefficients_are_refused(data):
    with pytest.raises(CannotCheck, match=r"no term 'zz'\. Did you mean 'z'"):
        check(smf.ols("e ~ z", data).fit(), focus="zz")
    with pytest.raises(CannotCheck, match="needs the coefficients"):
        check(from_predictions(data.e, data.z), focus="z")


@pytest.mark.parametrize("option", ["extra", "time"])
def test_a_trend_that_the_term_stands_in_for_fails_and_is_added_by_the_fix(data, option):
    data = data.assign(day=np.arange(600), after=np.arange(600) > 300)
    model = smf.ols("y ~ after", data.assign(y=data.after + data.day / 200 + data.e)).fit()
    assert check(model, focus="after", **{option: data.day}).findings[0].view == "day"
    assert suggest_fix(model, focus="after", **{option: data.day}).steps[0] == "a term day"


def test_a_product_that_confounds_fails(data, rng):
    data["x"] = rng.normal(size=600)
    data["treat"] = data.x * data.z + rng.normal(size=600)
    model = smf.ols("I(0.4 * x * z + e) ~ treat + x + z", data).fit()
    assert check(model, focus="treat").findings[0].pattern == "interaction"


def test_errors_that_are_clustered_too_finely_are_held_to_the_groups_that_are_given(data, rng):
    data["y"], data["treat"] = clustered_noise(rng, data.firm.to_numpy()), data.firm % 2
    fine = {"groups": np.arange(600) % 300}
    model = smf.ols("y ~ treat", data).fit(cov_type="cluster", cov_kwds=fine)
    assert check(model, focus="treat", groups=data.firm).findings[0].view == "firm"
    assert "Only the dependence that the fit declares" in str(check(model, groups=data.firm))


def test_sampling_weights_given_as_frequencies_make_errors_too_small(data):
    weights = np.where(data.arm == "a", 40.5, 12.25)
    wrong = smf.glm("e ~ z", data, freq_weights=weights).fit(cov_type="HC0")
    assert check(wrong, focus="z").findings[0].cost.factor > 4
    assert check(
        smf.wls("e ~ z", data, weights=weights).fit(cov_type="HC1"), focus="z", alpha=0.005
    )


def test_a_standard_error_that_is_surely_but_slightly_small_passes(rng):
    treat = (np.arange(40_000) % 5 == 0) * 1.0
    frame = pd.DataFrame({"treat": treat, "y": rng.normal(size=40_000) * (1 + 0.15 * treat)})
    result = check(smf.ols("y ~ treat", frame).fit(), focus="treat")
    assert (result.passed, result.severity) == (True, "weak")
