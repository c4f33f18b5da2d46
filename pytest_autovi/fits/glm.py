"""statsmodels' GLM, and the discrete models that are GLMs by another name."""

import contextlib
import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits import stored
from pytest_autovi.fits.families import COUNTS, Family
from pytest_autovi.fits.fit import MEAN_ONLY, Fit, Origin
from pytest_autovi.fits.outcomes import is_binary, is_whole, outcome_fit
from pytest_autovi.fits.variables import MAX_ROWS, Variable
from pytest_autovi.options import DISPERSION

_NAMES = {
    "Gaussian": "normal",
    "Poisson": "poisson",
    "Binomial": "binomial",
    "NegativeBinomial": "negative binomial",
    "Gamma": "gamma",
    "InverseGaussian": "inverse gaussian",
    "Tweedie": "tweedie",
}
_TWEEDIE_BY_POWER = {0: "normal", 1: "poisson", 2: "gamma", 3: "inverse gaussian"}
_MIN_ALPHA = 1e-8  # below this a negative binomial is a Poisson


def glm_family(results: Any) -> Any:
    """The statsmodels family, with its link, of a GLM or a discrete model."""
    from statsmodels.genmod import families

    model = results.model
    kind = type(model).__name__
    if kind == "GLM":
        family = copy.copy(model.family)
        family.n = 1  # a binomial family remembers the trials of its last fit
        return family
    if kind in ("Logit", "Probit"):
        return families.Binomial(getattr(families.links, kind)())
    if kind == "Poisson":
        return families.Poisson()
    geometric = getattr(model, "loglike_method", "") == "geometric"
    alpha = 1.0 if geometric else float(np.asarray(results.params)[-1])
    return families.NegativeBinomial(alpha=max(alpha, _MIN_ALPHA))


def our_family(results: Any, mu: Floats) -> Family:
    theirs, model = glm_family(results), results.model
    name = next((_NAMES[c.__name__] for c in type(theirs).__mro__ if c.__name__ in _NAMES), None)
    if name is None:
        raise CannotCheck(
            f"The GLM family {type(theirs).__name__} isn't supported. Simulate from the model "
            "and use from_simulations."
        )
    if name == "tweedie":
        return Family(_TWEEDIE_BY_POWER.get(theirs.var_power, name), power=theirs.var_power)
    if name != "negative binomial":
        return Family(name)
    method = getattr(model, "loglike_method", "fixed")
    power = getattr(model, "parameterization", 1 if method == "nb1" else 2)
    alpha = theirs.alpha if power == 2 else theirs.alpha * mu ** (power - 2.0)
    estimated = type(model).__name__ != "GLM" and method != "geometric"
    return Family(name, alpha=alpha, alpha_fitted=estimated)


def offset_of(model: Any) -> Floats | None:
    """The offset plus the exposure, which statsmodels keeps logged."""
    parts = [getattr(model, name, None) for name in ("offset", "exposure")]
    given = [np.asarray(part, np.float64) for part in parts if part is not None]
    return np.asarray(sum(given)) if given else None


def claims(results: Any, family: Family) -> tuple[frozenset[str], tuple[str, ...]]:
    """What the fit makes no claim about, with notes that say so."""
    allowed, notes = stored.declared(results)
    # The result's own scale: the model's `scaletype` is overwritten by each later fit.
    theirs, probe = glm_family(results), np.array([0.2, 0.7])
    if np.ndim(family.alpha) == 0 and not np.allclose(
        theirs.variance(probe), family.variance(probe)
    ):
        note = "The family has a variance function of its own, so it is held to its mean only."
        return MEAN_ONLY | {DISPERSION}, (*notes, note)
    if family.name in COUNTS and results.scale != 1:
        note = "The fit is quasi-likelihood, so overdispersion is allowed."
        return allowed | {DISPERSION}, (*notes, note)
    if family.name == "tweedie" and not 1 < family.power < 2:
        note = f"A Tweedie power of {family.power:g} is held to its mean only."
        return MEAN_ONLY, (*notes, note)
    return allowed, notes


def from_glm(results: Any) -> Fit:
    model, theirs = results.model, glm_family(results)
    exog, y = model.exog, np.asarray(model.endog, np.float64)
    offset = offset_of(model)
    offset = np.zeros(len(y)) if offset is None else np.broadcast_to(offset, y.shape)
    params = np.asarray(results.params)[: exog.shape[1]]
    with np.errstate(over="ignore"):
        mu = theirs.link.inverse(exog @ params + offset)
    _refuse_unfinished(results, y, mu)
    family = our_family(results, mu)
    allowed, notes = claims(results, family)
    rows = stored.stored_rows(model)
    X = stored.predictors(model, rows)

    weights, repeats = _weights(model, y, family)
    kept: Ints | slice = slice(None)
    if (repeats != 1).any():
        kept = np.repeat(np.arange(len(y)), repeats.astype(np.intp))
        X, rows = {name: v.take(kept) for name, v in X.items()}, rows.take(kept)
    y, exog, offset, weights = y[kept], exog[kept], offset[kept], weights[kept]
    if family.name in COUNTS and not is_whole(y * weights):
        allowed |= MEAN_ONLY
        notes += ("The outcomes aren't whole counts, so the model is held to its mean only.",)
    kind = type(model).__name__
    name = f"{type(theirs).__name__} GLM" if kind == "GLM" else kind
    origin = Origin(
        rows=rows,
        target=stored.target_name(model),
        family=family.name,
        notes=notes,
        allowed=allowed,
    )

    def at(rows: Ints | slice, params: Floats, X: dict[str, Variable]) -> Fit:
        linear = exog[rows] @ params + offset[rows]
        with np.errstate(over="ignore"):
            mu, slope = theirs.link.inverse(linear), theirs.link.inverse_deriv(linear)
        known = replace(
            origin,
            y=y[rows],
            weights=None if (weights == 1).all() else weights[rows],
            design=exog[rows],
            design_scale=np.nan_to_num(slope),
        )
        return outcome_fit(name, mu, X, our_family(results, mu), known, refit)

    def refit(rows: Ints) -> Fit:
        from statsmodels.genmod.generalized_linear_model import GLM

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a resample may well separate, or fail to converge
            again = GLM(y[rows], exog[rows], theirs, offset[rows], var_weights=weights[rows])
            with contextlib.suppress(ValueError):
                if (quick := again.fit(start_params=params, maxiter=15, tol=1e-4)).converged:
                    return at(rows, quick.params, {})
            # IRLS can diverge where the model is badly wrong.
            return at(rows, again.fit(params, method="lbfgs", max_start_irls=0).params, {})

    return at(slice(None), params, X)


def _weights(model: Any, y: Floats, family: Family) -> tuple[Floats, Floats]:
    """Each row's inverse variance, and how many rows it stands for."""
    ones = np.ones(len(y))
    weights = ones * getattr(model, "var_weights", 1) * getattr(model, "n_trials", 1)
    repeats = ones * getattr(model, "freq_weights", 1)
    if not is_whole(repeats) or repeats.min() < 0:
        raise CannotCheck(
            "The fit has fractional frequency weights (freq_weights), which stand for no set of "
            "rows. If they are inverse variances, pass them as var_weights."
        )
    if family.name == "binomial" and not is_whole(y * weights) and is_whole(y * weights * repeats):
        weights, repeats = weights * repeats, ones  # shares, with their trials as frequencies
    repeats = np.rint(repeats) * (weights > 0)
    if repeats.sum() > MAX_ROWS:
        raise CannotCheck(
            f"The frequency weights stand for {repeats.sum():,.0f} rows; the limit is "
            f"{MAX_ROWS:,}. Sum like rows into counts or shares, and fit those."
        )
    return weights, repeats


def _refuse_unfinished(results: Any, y: Floats, mu: Floats) -> None:
    if is_binary(y, None) and np.abs(y - mu).max() < 1e-4:
        raise CannotCheck(
            "The predictors separate the outcomes perfectly, so the fit is exact and has no "
            "residuals to judge. Check its predictions on held-out rows."
        )
    if not np.isfinite(mu).all():
        raise CannotCheck("The fit has predictions that aren't finite: it did not converge.")
    # Only IRLS sets `converged`; the other solvers report in `mle_retvals`.
    solver = getattr(results, "mle_retvals", None) or {}
    if getattr(results, "converged", True) and solver.get("converged", True):
        return
    # A level with no events never converges, yet its fitted values are as good as final. So ask
    # how many standard errors the score is from zero.
    with np.errstate(all="ignore"):
        scores = results.model.score_obs(np.asarray(results.params))[
            :, : results.model.exog.shape[1]
        ]
        off = np.abs(scores.sum(axis=0)) > np.sqrt((scores**2).sum(axis=0)) + 0.1
    if off.any() or not np.isfinite(scores).all():
        raise CannotCheck(
            "The fit did not converge, so its residuals aren't the model's. Refit it with a larger "
            "maxiter, with method='lbfgs', or with rescaled predictors."
        )
