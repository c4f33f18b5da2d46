"""One simulated model of each kind. `bend` is the size of a squared term that the model lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import statsmodels.api as sm
from scipy.special import expit, ndtr

from benchmarks.common import Rng
from pytest_autovi import Fit, from_predictions, from_residuals, from_simulations

# The columns of the data, and a function from (perhaps shuffled) columns to the model.
Case = tuple[dict[str, np.ndarray], Callable[..., Any]]

# IRLS can diverge on a badly wrong model whose link isn't canonical.
_STEADY = {"method": "lbfgs", "max_start_irls": 0, "start_params": [0.5, 0.5, 0.3]}
_LOG = sm.families.links.Log()


def _data(rng: Rng, n: int, bend: float, level: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """A design of two predictors, and the true linear predictor."""
    X = sm.add_constant(rng.normal(size=(n, 2)))
    return X, X @ [level, 0.5, 0.3] + bend * (X[:, 1].clip(-2.5, 2.5) ** 2 - 1)


def _claims(rng: Rng, mu: np.ndarray, scale: float) -> np.ndarray:
    """Tweedie, of power 1.5."""
    return rng.gamma(rng.poisson(2 * np.sqrt(mu) / scale), scale * np.sqrt(mu) / 2)


def _counts(rng: Rng, mu: np.ndarray, alpha: float) -> np.ndarray:
    return rng.poisson(mu * rng.gamma(1 / alpha, alpha, len(mu)))


def _simple(
    draw: Callable[..., Any], fit: Callable[..., Any], level: float = 0.0
) -> Callable[..., Case]:
    def make(rng: Rng, n: int, bend: float) -> Case:
        X, linear = _data(rng, n, bend, level)
        return {"y": draw(rng, linear), "X": X}, fit

    return make


def _glm(family: Any, **fit: Any) -> Callable[..., Any]:
    return lambda y, X: sm.GLM(y, X, family).fit(**fit)


def _discrete(model: Any, **fit: Any) -> Callable[..., Any]:
    return lambda y, X: model(y, X).fit(disp=0, maxiter=200, **fit)


def _held_out(
    draw: Callable[..., Any], mean: Callable[..., Any], family: str | None, level: float = 0.0
) -> Callable[..., Case]:
    def fit(y: np.ndarray, X: np.ndarray) -> Fit:
        return from_predictions(y, mean(X @ [level, 0.5, 0.3]), X=X[:, 1:], family=family)

    return _simple(draw, fit, level)


def _normal(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return linear + rng.normal(size=len(linear))


def _poisson(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return rng.poisson(np.exp(linear))


def _gamma(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return rng.gamma(2, np.exp(linear) / 2)


def _coin(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return rng.binomial(1, expit(linear))


def _wls(rng: Rng, n: int, bend: float) -> Case:
    X, linear = _data(rng, n, bend)
    w = rng.lognormal(0, 1, n)
    return {"y": linear + rng.normal(size=n) / np.sqrt(w), "X": X, "w": w}, lambda y, X, w: sm.WLS(
        y, X, w
    ).fit()


def _gls(rng: Rng, n: int, bend: float) -> Case:
    X, linear = _data(rng, n, bend)

    def covariance(t: np.ndarray) -> np.ndarray:
        return 0.6 ** np.abs(t[:, None] - t)

    t = np.arange(n)
    y = linear + np.linalg.cholesky(covariance(t)) @ rng.normal(size=n)
    return {"y": y, "X": X, "t": t}, lambda y, X, t: sm.GLS(y, X, covariance(t)).fit()


def _trials(rng: Rng, n: int, bend: float) -> Case:
    X, linear = _data(rng, n, bend)
    trials = rng.integers(1, 20, n)
    wins = rng.binomial(trials, expit(linear))
    return {"y": np.c_[wins, trials - wins], "X": X}, _glm(sm.families.Binomial())


def _exposure(rng: Rng, n: int, bend: float) -> Case:
    X, linear = _data(rng, n, bend, -2)
    years = rng.uniform(1, 100, n)
    data = {"y": rng.poisson(years * np.exp(linear)), "X": X, "years": years}
    return data, lambda y, X, years: sm.Poisson(y, X, exposure=years).fit(disp=0)


def _mixed(rng: Rng, n: int, bend: float) -> Case:
    X, linear = _data(rng, n, bend)
    group = np.arange(n) % 30
    data = {"y": _normal(rng, linear) + rng.normal(size=30)[group], "X": X, "group": group}
    return data, lambda y, X, group: sm.MixedLM(y, X, group).fit()


def _simulated(rng: Rng, n: int, bend: float) -> Case:
    X, linear = _data(rng, n, bend)
    mean, group = X @ [0, 0.5, 0.3], np.arange(n) % 30
    noise = rng.normal(size=(200, n)) + 0.7 * rng.normal(size=(200, 30))[:, group]
    data = {"y": linear + noise[0], "X": X, "mean": mean, "drawn": (mean + noise[1:]).T}
    return data, lambda y, X, mean, drawn: from_simulations(
        y, mean, simulations=drawn.T, X=X[:, 1:]
    )


def _elsewhere(y: np.ndarray, X: np.ndarray) -> Fit:
    fitted = X @ np.linalg.lstsq(X, y, rcond=None)[0]
    return from_residuals(fitted=fitted, resid=y - fitted, X=X[:, 1:])


def _lopsided(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return linear + np.exp(0.4 * linear) * (rng.exponential(size=len(linear)) - 1)


KINDS: dict[str, Callable[[Rng, int, float], Case]] = {
    "OLS": _simple(_normal, lambda y, X: sm.OLS(y, X).fit()),
    "WLS": _wls,
    "GLS, serial errors": _gls,
    "GLM, Gaussian with a log link": _simple(
        lambda rng, linear: _normal(rng, np.exp(linear)),
        _glm(sm.families.Gaussian(_LOG), start_params=[1, 0.5, 0.3]),
        1,
    ),
    "GLM, Poisson": _simple(_poisson, _glm(sm.families.Poisson()), 1),
    "GLM, Poisson of mean 0.1": _simple(_poisson, _glm(sm.families.Poisson()), -2.5),
    "GLM, quasi-Poisson": _simple(
        lambda rng, linear: _counts(rng, np.exp(linear), 0.5),
        _glm(sm.families.Poisson(), scale="X2"),
        1,
    ),
    "GLM, binomial with trials": _trials,
    "GLM, negative binomial": _simple(
        lambda rng, linear: _counts(rng, np.exp(linear), 0.5),
        _glm(sm.families.NegativeBinomial(alpha=0.5), **_STEADY),
        1,
    ),
    "GLM, gamma": _simple(_gamma, _glm(sm.families.Gamma(_LOG), **_STEADY)),
    "GLM, inverse Gaussian": _simple(
        lambda rng, linear: rng.wald(np.exp(linear), 4),
        _glm(sm.families.InverseGaussian(_LOG), **_STEADY),
    ),
    "GLM, Tweedie": _simple(
        lambda rng, linear: _claims(rng, np.exp(linear), 1.5),
        _glm(sm.families.Tweedie(var_power=1.5), **_STEADY),
    ),
    "Poisson, with exposure": _exposure,
    "NegativeBinomial": _simple(
        lambda rng, linear: _counts(rng, np.exp(linear), 0.5),
        _discrete(sm.NegativeBinomial, start_params=[1, 0.5, 0.3, 0.5]),
        1,
    ),
    "Logit": _simple(lambda rng, linear: _coin(rng, 2 * linear), _discrete(sm.Logit)),
    "Logit, 5% events": _simple(_coin, _discrete(sm.Logit), -3.1),
    "Probit": _simple(lambda rng, linear: rng.binomial(1, ndtr(linear)), _discrete(sm.Probit)),
    "MixedLM, 30 groups": _mixed,
    "predictions, skewed errors of unequal spread": _held_out(_lopsided, lambda v: v, None),
    "predictions of sparse counts": _held_out(_poisson, np.exp, None, -1),
    "predictions, normal": _held_out(_normal, lambda v: v, "normal"),
    "predictions, Poisson": _held_out(_poisson, np.exp, "poisson"),
    "predictions, binomial": _held_out(_coin, expit, "binomial"),
    "predictions, gamma": _held_out(_gamma, np.exp, "gamma"),
    "from_residuals": _simple(_normal, _elsewhere),
    "from_simulations, grouped rows": _simulated,
}
