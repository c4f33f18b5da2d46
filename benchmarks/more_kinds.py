"""Simulated models whose errors aren't the outcome less its mean, and their own faults."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import sparse
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.sandbox.regression.gmm import IV2SLS
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from benchmarks.common import Rng
from benchmarks.kinds import Case, missing_square, predictors
from pytest_autovi.fits.registry import as_fits

Maker = Callable[[Rng, int, float], Case]


def _survival(fit: Callable[..., Any], law: str = "weibull", *, crossing: bool = False) -> Maker:
    """A third of the times are censored. With `crossing`, the fault is a shape that follows x1."""

    def make(rng: Rng, n: int, size: float) -> Case:
        X, linear = predictors(rng, n, 0 if crossing else size)
        noise = {"weibull": -rng.gumbel(size=n), "normal": rng.normal(size=n)}.get(law)
        noise = rng.logistic(size=n) / 2 if noise is None else noise
        time = np.exp(-linear + noise * np.exp(crossing * size * 0.8 * X[:, 1].clip(-2, 2)))
        end = rng.exponential(2.5, n)
        return {"time": np.minimum(time, end), "event": time <= end, "X": X[:, 1:]}, fit

    return make


def _phreg(time: Any, event: Any, X: Any) -> Any:
    return sm.PHReg(time, X, event * 1, ties="efron").fit()


def _lifelines(name: str) -> Callable[..., Any]:
    def fit(time: Any, event: Any, X: Any) -> Any:
        import lifelines

        frame = pd.DataFrame(X, columns=["x1", "x2"]).assign(time=time, event=event)
        return as_fits(getattr(lifelines, name)().fit(frame, "time", "event"), frame)

    return fit


def _ordered(*, fanned: bool = False) -> Maker:
    def make(rng: Rng, n: int, size: float) -> Case:
        X, linear = predictors(rng, n, 0 if fanned else size)
        noise = rng.logistic(size=n) * np.exp(fanned * size * X[:, 1].clip(-2, 2))
        data = {"y": np.digitize(2 * linear + noise, [-1.2, 0, 1.2]), "X": X[:, 1:]}
        return data, lambda y, X: OrderedModel(y, X, distr="logit").fit(method="bfgs", disp=0)

    return make


def _multinomial(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend)
    y = (np.outer(linear, [-1, 0, 1]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    return {"y": y, "X": X}, lambda y, X: sm.MNLogit(y, X).fit(disp=0)


def _instrumented(library: str, *, invalid: bool = False) -> Maker:
    """x2 is endogenous, and has two instruments. An `invalid` one has an effect of its own."""

    def fit(**data: Any) -> Any:
        frame = pd.DataFrame(data).assign(const=1.0)
        if library == "statsmodels":
            exog, Z = frame[["const", "x1", "x2"]], frame[["const", "x1", "z1", "z2"]]
            return IV2SLS(frame.y, exog, Z).fit()
        if library == "pyfixest":
            import pyfixest

            return pyfixest.feols("y ~ x1 | group | x2 ~ z1 + z2", frame, "iid")
        import linearmodels

        return (
            getattr(linearmodels, library).from_formula("y ~ 1 + x1 + [x2 ~ z1 + z2]", frame).fit()
        )

    def make(rng: Rng, n: int, size: float) -> Case:
        x1, z1, z2, shared, noise = rng.normal(size=(5, n))
        x2 = 0.6 * (z1 + z2) + shared
        missed = size * z2 if invalid else missing_square(x1, size)
        y = 0.5 * x1 + x2 + missed + 0.7 * (shared + noise)
        return {"y": y, "x1": x1, "x2": x2, "z1": z1, "z2": z2, "group": np.arange(n) % 30}, fit

    return make


def _mixed(kind: Any) -> Maker:
    def fit(y: Any, X: Any, group: Any) -> Any:
        effects = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), group)))
        model = kind(y, X, effects, np.zeros(30, int), fep_names=["const", "x1", "x2"])
        return model.fit_vb(mean=np.zeros(34), sd=np.full(34, 0.3))

    def make(rng: Rng, n: int, bend: float) -> Case:
        (X, linear), group = predictors(rng, n, bend), np.arange(n) % 30
        linear = linear + 0.7 * rng.normal(size=30)[group]
        is_count = kind is sm.PoissonBayesMixedGLM
        y = rng.poisson(np.exp(linear)) if is_count else rng.binomial(1, expit(1.5 * linear))
        return {"y": y, "X": X, "group": group}, fit

    return make


def _smoothed(rng: Rng, n: int, size: float) -> Case:
    """The fault is a season that the model lacks."""
    noise, t = rng.normal(size=n), np.arange(n)
    y = 50 + 0.3 * (np.cumsum(noise) - noise) + noise + 2 * size * np.sin(t * np.pi / 3.5)
    return {"y": y, "t": t}, lambda y, t: ETSModel(y[t.argsort()]).fit(disp=0)


def _differenced(rng: Rng, n: int, bend: float) -> Case:
    def fit(y: Any, X: Any, group: Any, t: Any) -> Any:
        from linearmodels import FirstDifferenceOLS

        index = pd.MultiIndex.from_arrays([group, t])
        return FirstDifferenceOLS(pd.Series(y, index), pd.DataFrame(X, index, ["x1", "x2"])).fit()

    (X, linear), group = predictors(rng, n, bend), np.arange(n) % 30
    walks = pd.Series(rng.normal(size=n)).groupby(group).cumsum().to_numpy()
    return {"y": linear + walks, "X": X[:, 1:], "group": group, "t": np.arange(n) // 30}, fit


_HAZARDS, _ODDS = "non-proportional hazards", "non-proportional odds"
# Each with the pattern that its fault should be named by.
MORE: dict[str, tuple[Maker, str]] = {
    "PHReg": (_survival(_phreg), "non-linearity"),
    "PHReg, crossing hazards": (_survival(_phreg, crossing=True), _HAZARDS),
    "OrderedModel": (_ordered(), "non-linearity"),
    "OrderedModel, unequal slopes": (_ordered(fanned=True), _ODDS),
    "MNLogit": (_multinomial, "non-linearity"),
    "IV2SLS": (_instrumented("statsmodels"), "non-linearity"),
    "IV2SLS, an invalid instrument": (_instrumented("IV2SLS", invalid=True), "bias"),
    "IVLIML": (_instrumented("IVLIML"), "non-linearity"),
    "IVGMM": (_instrumented("IVGMM"), "non-linearity"),
    "feols, with instruments": (_instrumented("pyfixest"), "non-linearity"),
    "FirstDifferenceOLS": (_differenced, "non-linearity"),
    "ETSModel, a missing season": (_smoothed, "dependence"),
    "BinomialBayesMixedGLM": (_mixed(sm.BinomialBayesMixedGLM), "non-linearity"),
    "PoissonBayesMixedGLM": (_mixed(sm.PoissonBayesMixedGLM), "non-linearity"),
}
if find_spec("lifelines"):
    MORE |= {
        name: (_survival(_lifelines(name), law), "non-linearity")
        for name, law in [
            ("CoxPHFitter", "weibull"),
            ("WeibullAFTFitter", "weibull"),
            ("LogNormalAFTFitter", "normal"),
            ("LogLogisticAFTFitter", "logistic"),
        ]
    }
    crossing = _survival(_lifelines("LogNormalAFTFitter"), "normal", crossing=True)
    MORE["LogNormalAFTFitter, unequal shapes"] = (crossing, _HAZARDS)
