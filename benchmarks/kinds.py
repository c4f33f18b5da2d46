"""One simulated model of each kind. `bend` is the size of a squared term that the model lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, ndtr, ndtri, softmax
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.othermod.betareg import BetaModel

from benchmarks.common import Rng
from pytest_autovi import Fit, from_predictions, from_residuals, from_simulations

# The columns of the data, and a function from (perhaps shuffled) columns to the model.
Case = tuple[dict[str, np.ndarray], Callable[..., Any]]

# IRLS can diverge on a badly wrong model whose link isn't canonical.
_STEADY = {"method": "lbfgs", "max_start_irls": 0, "start_params": [0.5, 0.5, 0.3]}
_LOG = sm.families.links.Log()


def predictors(rng: Rng, n: int, bend: float, level: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """A design of two predictors, and the true linear predictor."""
    X = sm.add_constant(rng.normal(size=(n, 2)))
    return X, level + _linear(X, bend)


def _linear(X: np.ndarray, bend: float) -> np.ndarray:
    return X @ [0, 0.5, 0.3] + missing_square(X[:, 1], bend)


def missing_square(x: np.ndarray, bend: float) -> np.ndarray:
    return bend * (x.clip(-2.5, 2.5) ** 2 - 1)


def _claims(rng: Rng, mu: np.ndarray, scale: float) -> np.ndarray:
    """Tweedie, of power 1.5."""
    return rng.gamma(rng.poisson(2 * np.sqrt(mu) / scale), scale * np.sqrt(mu) / 2)


def _counts(rng: Rng, mu: np.ndarray, alpha: float) -> np.ndarray:
    return rng.poisson(mu * rng.gamma(1 / alpha, alpha, len(mu)))


def _simple(
    draw: Callable[..., Any], fit: Callable[..., Any], level: float = 0.0
) -> Callable[..., Case]:
    def make(rng: Rng, n: int, bend: float) -> Case:
        X, linear = predictors(rng, n, bend, level)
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
    X, linear = predictors(rng, n, bend)
    w = rng.lognormal(0, 1, n)
    return {"y": linear + rng.normal(size=n) / np.sqrt(w), "X": X, "w": w}, lambda y, X, w: sm.WLS(
        y, X, w
    ).fit()


def _gls(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend)

    def covariance(t: np.ndarray) -> np.ndarray:
        return 0.6 ** np.abs(t[:, None] - t)

    t = np.arange(n)
    y = linear + np.linalg.cholesky(covariance(t)) @ rng.normal(size=n)
    return {"y": y, "X": X, "t": t}, lambda y, X, t: sm.GLS(y, X, covariance(t)).fit()


def _trials(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend)
    trials = rng.integers(1, 20, n)
    wins = rng.binomial(trials, expit(linear))
    return {"y": np.c_[wins, trials - wins], "X": X}, _glm(sm.families.Binomial())


def _exposure(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend, -2)
    years = rng.uniform(1, 100, n)
    data = {"y": rng.poisson(years * np.exp(linear)), "X": X, "years": years}
    return data, lambda y, X, years: sm.Poisson(y, X, exposure=years).fit(disp=0)


def _mixed(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend)
    group = np.arange(n) % 30
    data = {"y": _normal(rng, linear) + rng.normal(size=30)[group], "X": X, "group": group}
    return data, lambda y, X, group: sm.MixedLM(y, X, group).fit()


def _simulated(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend)
    mean, group = X @ [0, 0.5, 0.3], np.arange(n) % 30
    noise = rng.normal(size=(200, n)) + 0.7 * rng.normal(size=(200, 30))[:, group]
    return {
        "y": linear + noise[0],
        "X": X,
        "fitted": mean,
        "drawn": (mean + noise[1:]).T,
    }, _from_draws


def _elsewhere(y: np.ndarray, X: np.ndarray) -> Fit:
    fitted = X @ np.linalg.lstsq(X, y, rcond=None)[0]
    return from_residuals(fitted=fitted, resid=y - fitted, X=X[:, 1:])


def _lopsided(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return linear + np.exp(0.4 * linear) * (rng.exponential(size=len(linear)) - 1)


def clustered_noise(rng: Rng, group: np.ndarray) -> np.ndarray:
    return 0.7 * (rng.normal(size=len(group)) + rng.normal(size=group.max() + 1)[group])


def serial_noise(rng: Rng, n: int, rho: float = 0.6) -> np.ndarray:
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 50))[50:]


def _grouped(
    fit: Callable[..., Any], draw: Callable[..., Any] = lambda rng, v: v
) -> Callable[..., Case]:
    """Thirty groups, whose rows share a part of the first predictor and of the noise."""

    def make(rng: Rng, n: int, bend: float) -> Case:
        group = np.arange(n) % 30
        X = sm.add_constant(np.c_[clustered_noise(rng, group), rng.normal(size=n)])
        y = draw(rng, _linear(X, bend) + clustered_noise(rng, group))
        return {"y": y, "X": X, "group": group, "t": np.arange(n) // 30}, fit

    return make


def _series(fit: Callable[..., Any], *, lagged_outcome: bool = False) -> Callable[..., Case]:
    def make(rng: Rng, n: int, bend: float) -> Case:
        X = sm.add_constant(np.c_[serial_noise(rng, n), rng.normal(size=n)])
        y = _linear(X, bend) + serial_noise(rng, n, 0 if lagged_outcome else 0.6)
        y = lfilter([1], [1, -0.6], y) if lagged_outcome else y
        return {"y": y, "X": X, "t": np.arange(n)}, lambda y, X, t: fit(
            y[t.argsort()], X[t.argsort()]
        )

    return make


def _panel(y: np.ndarray, X: np.ndarray, group: np.ndarray, t: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"y": y, "x1": X[:, 1], "x2": X[:, 2], "group": group, "t": t})


def _feols(formula: str, vcov: Any, maker: str = "feols") -> Callable[..., Any]:
    def fit(**data: np.ndarray) -> Any:
        import pyfixest

        return getattr(pyfixest, maker)(formula, _panel(**data), vcov)

    return fit


def _panel_ols(effects: str, kind: str = "PanelOLS", **cov: Any) -> Callable[..., Any]:
    def fit(**data: np.ndarray) -> Any:
        import linearmodels

        frame = _panel(**data).set_index(["group", "t"])
        return (
            getattr(linearmodels, kind).from_formula(f"y ~ x1 + x2 + {effects}", frame).fit(**cov)
        )

    return fit


def _counted_by_group(rng: Rng, n: int, bend: float) -> Case:
    (X, linear), group = predictors(rng, n, bend, 1), np.arange(n) % 30
    y = _poisson(rng, linear + 0.3 * rng.normal(size=30)[group])
    fit = _feols("y ~ x1 + x2 | group", "iid", "fepois")
    return {"y": y, "X": X, "group": group, "t": np.arange(n) // 30}, fit


def _components(y: np.ndarray, X: np.ndarray) -> Any:
    model = sm.tsa.UnobservedComponents(y, "dconstant", autoregressive=1, exog=X[:, 1:])
    return model.fit(disp=0, maxiter=200)


def _gam(rng: Rng, n: int, bend: float) -> Case:
    X, linear = predictors(rng, n, bend, 1)

    def fit(y: np.ndarray, X: np.ndarray) -> Any:
        spline = sm.gam.BSplines(X[:, 2:], df=[8], degree=[3], variable_names=["x2"])
        return sm.gam.GLMGam(y, X[:, :2], spline, alpha=1.0).fit()

    return {"y": _normal(rng, linear + np.sin(X[:, 2])), "X": X}, fit


def _hurdle(rng: Rng, linear: np.ndarray) -> np.ndarray:
    mu = np.exp(linear)
    positive = stats.poisson.ppf(rng.uniform(np.exp(-mu), 1 - 1e-12), mu)
    return positive * (rng.poisson(mu / 3) > 0)


def _inflated(draw: Callable[..., Any]) -> Callable[..., Any]:
    return lambda rng, linear: draw(rng, linear) * (rng.random(len(linear)) > 0.3)


def _overdispersed(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return _counts(rng, np.exp(linear), 0.5)


def _share(rng: Rng, linear: np.ndarray) -> np.ndarray:
    return rng.beta(10 * expit(linear), 10 * expit(-linear)).clip(1e-9, 1 - 1e-9)


def _posterior(rng: Rng, n: int, bend: float) -> Case:
    """Draws given each group's estimated effect, beside fitted values that hold those effects."""
    X, linear = predictors(rng, n, bend)
    mean, group = X @ [0, 0.5, 0.3], np.arange(n) % (n // 5)
    y = _normal(rng, linear) + rng.normal(size=n // 5)[group]
    precision = 1 + np.bincount(group)
    effects = np.bincount(group, y - mean) / precision
    drawn = effects + rng.normal(size=(199, n // 5)) / np.sqrt(precision)
    drawn = mean + drawn[:, group] + rng.normal(size=(199, n))
    return {"y": y, "X": X, "fitted": mean + effects[group], "drawn": drawn.T}, _from_draws


def _simulated_series(rng: Rng, n: int, bend: float) -> Case:
    """Whole new series, beside one-step fitted values."""
    X, linear = predictors(rng, n, bend)
    mean, noise = X @ [0, 0.5, 0.3], serial_noise(rng, n)
    drawn = mean + np.array([serial_noise(rng, n) for _ in range(199)])
    fitted = mean + 0.6 * np.r_[0, noise[:-1]]
    return {"y": linear + noise, "X": X, "fitted": fitted, "drawn": drawn.T}, _from_draws


def _from_draws(y: np.ndarray, X: np.ndarray, fitted: np.ndarray, drawn: np.ndarray) -> Fit:
    return from_simulations(y, fitted, simulations=drawn.T, X=X[:, 1:])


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
        _overdispersed,
        _glm(sm.families.Poisson(), scale="X2"),
        1,
    ),
    "GLM, binomial with trials": _trials,
    "GLM, negative binomial": _simple(
        _overdispersed,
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
        _overdispersed,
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
    "from_simulations, posterior draws": _posterior,
    "from_simulations, a series": _simulated_series,
    "OLS, HC3": _simple(_lopsided, lambda y, X: sm.OLS(y, X).fit(cov_type="HC3")),
    "OLS, clustered errors": _grouped(
        lambda y, X, group, t: sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": group})
    ),
    "OLS, HAC errors": _series(
        lambda y, X: sm.OLS(y, X).fit(cov_type="HAC", cov_kwds={"maxlags": 10})
    ),
    "GEE, normal": _grouped(
        lambda y, X, group, t: sm.GEE(y, X, group, cov_struct=sm.cov_struct.Exchangeable()).fit()
    ),
    "GEE, Poisson": _grouped(
        lambda y, X, group, t: sm.GEE(y, X, group, family=sm.families.Poisson()).fit(),
        lambda rng, linear: _poisson(rng, 1 + linear / 2),
    ),
    "ARIMA": _series(lambda y, X: sm.tsa.ARIMA(y, X[:, 1:], (1, 0, 0)).fit()),
    "SARIMAX, differenced": _series(
        lambda y, X: sm.tsa.SARIMAX(
            X[:, 1:] @ [0.5, 0.3] + np.cumsum(y - X[:, 1:] @ [0.5, 0.3]), X[:, 1:], (1, 1, 0)
        ).fit(disp=0)
    ),
    "AutoReg": _series(lambda y, X: sm.tsa.AutoReg(y, 1, exog=X[:, 1:]).fit(), lagged_outcome=True),
    "GLSAR": _series(lambda y, X: sm.GLSAR(y, X, 1).iterative_fit(6)),
    "ZeroInflatedPoisson": _simple(_inflated(_poisson), _discrete(sm.ZeroInflatedPoisson), 1),
    "ZeroInflatedNegativeBinomialP": _simple(
        _inflated(_overdispersed),
        _discrete(sm.ZeroInflatedNegativeBinomialP, start_params=[-0.8, 1.5, 0.5, 0.3, 0.5]),
        1.5,
    ),
    "HurdleCountModel": _simple(_hurdle, _discrete(HurdleCountModel), 1),
    "NegativeBinomialP": _simple(
        _overdispersed, _discrete(sm.NegativeBinomialP, start_params=[1, 0.5, 0.3, 0.5]), 1
    ),
    "GLMGam": _gam,
    "BetaModel": _simple(_share, _discrete(BetaModel)),
    "QuantReg at 0.75": _simple(_normal, lambda y, X: sm.QuantReg(y, X).fit(0.75)),
    "feols, group effects": _grouped(_feols("y ~ x1 + x2 | group", "iid")),
    "feols, clustered": _grouped(_feols("y ~ x1 + x2 | t", {"CRV1": "group"})),
    "PanelOLS, two-way effects": _grouped(_panel_ols("1 + EntityEffects + TimeEffects")),
    "PanelOLS, clustered": _grouped(
        _panel_ols("1 + TimeEffects", cov_type="clustered", cluster_entity=True)
    ),
    "RandomEffects": _grouped(_panel_ols("1", "RandomEffects")),
    "PooledOLS, clustered": _grouped(
        _panel_ols("1", "PooledOLS", cov_type="clustered", cluster_entity=True)
    ),
    "fepois": _counted_by_group,
    "UnobservedComponents": _series(_components),
    "predictions, negative binomial": _held_out(_overdispersed, np.exp, "negative binomial", 1),
    "predictions, Tweedie": _held_out(
        lambda rng, v: _claims(rng, np.exp(v), 1.5), np.exp, "tweedie"
    ),
    "predictions of the 0.9 quantile": _simple(
        _normal,
        lambda y, X: from_predictions(y, X @ [ndtri(0.9), 0.5, 0.3], X=X[:, 1:], quantile=0.9),
    ),
}


def _quantiles(levels: list[float], **claim: Any) -> Callable[..., Case]:
    def fit(y: np.ndarray, X: np.ndarray) -> Any:
        columns = np.add.outer(X @ [0, 0.5, 0.3], ndtri(levels))
        return from_predictions(y, columns, X=X[:, 1:], **claim)

    return _simple(_normal, fit)


_SLOPES = np.array([-1.0, 0.0, 1.0])

# Predictions of several columns.
SEVERAL: dict[str, Callable[[Rng, int, float], Case]] = {
    "an 80% interval": _quantiles([0.1, 0.9], interval=0.8),
    "three quantiles": _quantiles([0.1, 0.5, 0.9], quantile=[0.1, 0.5, 0.9]),
    "three outputs": _simple(
        lambda rng, v: np.outer(v, _SLOPES) + rng.normal(size=(len(v), 3)),
        lambda y, X: from_predictions(y, np.outer(X @ [0, 0.5, 0.3], _SLOPES), X=X[:, 1:]),
    ),
    "three classes": _simple(
        lambda rng, v: (np.outer(v, _SLOPES) + rng.gumbel(size=(len(v), 3))).argmax(axis=1),
        lambda y, X: from_predictions(
            y, softmax(np.outer(X @ [0, 0.5, 0.3], _SLOPES), 1), X=X[:, 1:], family="multinomial"
        ),
    ),
}
