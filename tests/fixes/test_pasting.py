"""A fix's code gives the model that was tested, where only the user's frame exists."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from statsmodels.genmod.families import Gamma, Gaussian, Poisson, links

from pytest_autovi import suggest_fix
from pytest_autovi.cli import main

MODELS = {
    "ols": lambda d, **k: smf.ols("y ~ x + g", d, **k),
    "weights": lambda d, **k: smf.wls("y ~ x + g", d, weights=1 / d.e, **k),
    "offset": lambda d, **k: smf.glm("n ~ x", d, family=Poisson(), offset=np.log(d.e), **k),
    "exposure": lambda d, **k: smf.poisson("n ~ x", d, exposure=d.e, **k),
    "log link": lambda d, **k: smf.glm(
        "cost ~ x", d, family=Gamma(links.Log()), var_weights=d.e, **k
    ),
    "power link": lambda d, **k: smf.glm(
        "y ~ x", d, family=Gaussian(links.Power(0.7), check_link=False), **k
    ),
    "NB1": lambda d, **k: smf.negativebinomial("wide ~ x", d, loglike_method="nb1", **k),
}
COVARIANCES = {
    "plain": lambda rows: {},
    "HC1, t": lambda rows: {"cov_type": "HC1", "use_t": True},
    "cluster": lambda rows: {"cov_type": "cluster", "cov_kwds": {"groups": rows.firm}},
    "HAC": lambda rows: {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "kernel": "uniform"}},
}
# Each pair of a model and a covariance, with rows dropped in every other one.
CROSSING = [(*pair, (k + k // 4) % 2) for k, pair in enumerate(product(MODELS, COVARIANCES))]


@pytest.fixture
def data(rng):
    n = 400
    d = pd.DataFrame(
        {"x": rng.uniform(1, 5, n), "e": rng.uniform(1, 3, n), "firm": np.arange(n) % 40}
    )
    eta = 0.4 * d.x + 0.3 * (d.x - 3) ** 2
    return d.assign(
        g=rng.choice([*"abc"], n),
        y=5 * eta + rng.normal(size=n) / 2,
        n=rng.poisson(d.e * np.exp(eta)),
        wide=rng.negative_binomial(2 * np.exp(eta + 1), 2 / 3),
        cost=np.exp(eta) * rng.gamma(20 * d.e, 1 / (20 * d.e)),
    )


def assert_pastes(fix, data):
    scope = {"data": data}
    exec(fix.code, scope)
    for name in ("params", "bse", "pvalues"):
        assert np.allclose(getattr(scope["model"], name), getattr(fix.model, name))


@pytest.mark.parametrize(("kind", "covariance", "drops"), CROSSING)
def test_a_fix_keeps_the_models_settings_and_its_code_runs_alone(data, kind, covariance, drops):
    data.loc[: 9 * drops - 1, "x"] = np.nan
    quiet = {"disp": 0, "maxiter": 200} if kind in ("exposure", "NB1") else {}
    model = MODELS[kind](data).fit(**quiet, **COVARIANCES[covariance](data.dropna()))
    fix = suggest_fix(model, alpha=0.01, null_draws=99)
    assert_pastes(fix, data)
    if covariance != "plain":
        assert (fix.model.cov_type, fix.model.use_t) == (model.cov_type, model.use_t)
    for name in ("weights" * (kind == "weights"), "var_weights", "offset", "exposure"):
        if (values := getattr(model.model, name, None)) is not None:
            assert np.allclose(getattr(fix.model.model, name), values)
    if hasattr(model, "family"):
        assert fix.model.family.link(2.0) == model.family.link(2.0)


def test_a_fixed_scale_is_kept(data):
    fix = suggest_fix(MODELS["offset"](data).fit(scale=2.5))
    assert_pastes(fix, data)
    assert fix.model.scale == 2.5


def test_a_frame_of_picked_rows_gets_code(data):
    picked = data[data.e > 1.5]
    assert_pastes(suggest_fix(smf.ols("y ~ x", picked).fit()), picked)


def halved(values):
    return values / 2


@pytest.mark.parametrize(
    "model",
    [
        lambda d: smf.ols("y ~ x", d, subset=d.e > 1.5),
        lambda d: smf.wls("y ~ x", d, weights=d.e / 9 + 1),
        lambda d: smf.ols("y ~ x + halved(e)", d),
        lambda d: sm.OLS(2 * d.y, sm.add_constant(d[["x"]])),
    ],
)
def test_what_no_code_can_spell_is_given_in_words(data, model):
    fitted = model(data).fit()
    fix = suggest_fix(fitted)
    assert (fix.code, fix.model.nobs) == ("", fitted.nobs)
    assert f"Make those changes in your own call. Its formula: {fix.formula}" in str(fix)


@pytest.mark.parametrize(
    ("arguments", "has_code"),
    [
        (["y ~ x + g"], True),
        (["n ~ x", "--family", "poisson", "--offset", "log_e"], True),
        (["y ~ x", "--weights", "e"], True),
        (["Y ~ X"], False),
        (["y ~ x + day"], False),
        (["y ~ x + firm", "--categories", "firm"], False),
    ],
)
def test_the_commands_code_runs_on_the_file_as_pandas_reads_it(data, tmp_path, arguments, has_code):
    data.assign(log_e=np.log(data.e), day=pd.date_range("2024", periods=400)).to_csv(
        path := tmp_path / "d.csv", index=False
    )
    said = CliRunner().invoke(main, ["check", str(path), "--json", "--formula", *arguments])
    fix, scope = json.loads(said.stdout)["fix"], {"data": pd.read_csv(path)}
    assert bool(fix["code"]) == has_code
    exec(fix["code"], scope)
    for shown in fix["coefficients"] if has_code else ():
        if shown["new_term"]:
            assert scope["model"].bse[shown["new_term"]] == pytest.approx(shown["after_error"])
