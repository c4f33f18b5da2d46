"""statsmodels' GLM, and the discrete models that are GLMs by another name."""

import copy
import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import MAX_ROWS, level_key, vector
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits import families
from pytest_autovi.fits.counts import is_whole
from pytest_autovi.fits.errors import SamplingWeights, Unknown, is_binary
from pytest_autovi.fits.estimates import Estimates
from pytest_autovi.fits.families import LEAST_ALPHA, Family
from pytest_autovi.fits.fit import Fit, Regression
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.least_squares import taken
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import DISPERSION, SPREAD_AND_SHAPE

_BY_POWER = {0: Family, 1: families.Poisson, 2: families.Gamma, 3: families.InverseGaussian}
_BY_NAME = {"Gaussian": Family, "Binomial": families.Binomial}
_BY_NAME |= {kind.__name__: kind for kind in _BY_POWER.values()}
_SURE_SDS = 2.0
_PERSON_TIME = (
    "The outcome is 0 or 1, and events come with no more exposure than other rows. If the exposure "
    "is fixed in advance, it is the wrong offset. If an event ends it, these are person-time rows "
    "and not Poisson counts: check a logistic fit to one row for each person and interval."
)
_MANY_ROWS = 20


def in_sample(results: Any) -> Fit:
    model, theirs = results.model, their_family(results)
    fields = stored.common(results)
    exog, y = model.exog, np.asarray(model.endog, np.float64)
    offset = np.broadcast_to(offset_of(model), y.shape)
    params = np.asarray(results.params)[: exog.shape[1]]
    mu = mean_and_slope(theirs, exog @ params + offset)[0]
    require_finished(results, y, mu)
    family = our_family(results, mu)
    fields |= claims(results, family, fields)

    if (sampling := _sampling_weights(results, y, family)) is None:
        weights, repeats = _weights(model, y, family)
    else:
        weights, repeats = sampling, (sampling > 0) * 1.0
        fields |= {
            "errors": SamplingWeights(),
            "notes": (*fields["notes"], Fact("sampling_weights")),
        }
    if family.name == "poisson" and _events_end_exposure(y, mu, offset):
        fields["errors"] = Unknown(_PERSON_TIME)
    if (repeats != 1).any():
        kept = np.repeat(np.arange(len(y)), repeats.astype(np.intp))
        fields = taken(fields, kept)
        y, exog, offset, weights = y[kept], exog[kept], offset[kept], weights[kept]
    if family.is_count and sampling is None and not is_whole(y * weights):
        fields["allow"] |= SPREAD_AND_SHAPE
        fields["notes"] += (Fact("not_counts"),)
    kind = type(model).__name__
    name = f"{type(theirs).__name__} GLM" if kind == "GLM" else kind

    def at(rows: Ints | slice, params: Floats, /, **more: Any) -> Fit:
        linear = exog[rows] @ params + offset[rows]
        mu, slope = mean_and_slope(theirs, linear)
        named = dict(zip(model.exog_names, params.tolist(), strict=False))
        design = Design(exog[rows], slope, coefficients=named)
        more["regression"] = regression(results, theirs, linear)
        return mean_fit(y[rows], mu, our_family(results, mu), weights[rows], design, **more)

    def refit(rows: Ints) -> Fit:
        return at(rows, Estimates.of(at(slice(None), params), rows).refitted().values)

    return at(slice(None), params, name=name, refit=refit, **fields)


def regression(results: Any, their_family: Any, linear: Floats) -> Regression:
    return Regression(lambda: results.bse, linear, partial(mean_and_slope, their_family))


def held_out(results: Any, X: Any, y: Any, family: str | None, **predict: Any) -> Fit:
    model = results.model
    flags = ("_has_offset", "_has_exposure")
    if np.any(offset_of(model)) or any(getattr(model, flag, False) for flag in flags):
        raise new_rows.refuse_for_lack_of(results, "an offset or exposure", "family=...")
    trials = None
    if np.ndim(y) == 2 and np.shape(y)[1] == 2:
        trials = np.asarray(y, np.float64).sum(axis=1)
        y = np.asarray(y)[:, 0] / np.where(trials > 0, trials, np.nan)
    also = predict.pop("also", [])
    y, mu = _as_modelled(model, y), new_rows.predicted(results, X, **predict)
    fields: dict[str, Any] = {"weights": trials, "also": also}
    if family:
        return new_rows.new_rows_fit(results, X, y, mu, Family.named(family), **fields)
    given = (getattr(model, name, None) for name in ("var_weights", "n_trials"))
    if trials is None and any(v is not None and np.any(np.asarray(v) != 1) for v in given):
        raise new_rows.refuse_for_lack_of(results, "weights or trials", "family=..., weights=...")
    own = our_family(results, vector(mu, "the predictions"))
    fields |= claims(results, own, stored.declared(results))
    return new_rows.new_rows_fit(results, X, y, mu, own, **fields)


def mean_fit(
    y: Floats, mu: Floats, family: Family, weights: Floats, design: Design, **fields: Any
) -> Fit:
    """The scale of `design` is the slope of the mean in the linear predictor."""
    family.validate(y, mu, list)
    weighted = bool((weights != 1).any())
    resid = y - mu
    if weighted and type(family) is Family and "errors" not in fields:
        resid, design = resid * np.sqrt(weights), design.scaled(np.sqrt(weights))
        fields["unit"] = "weighted residual"
    given = weights if weighted else None
    return Fit(fitted=mu, resid=resid, y=y, family=family, weights=given, design=design, **fields)


def mean_and_slope(their_family: Any, linear: Floats) -> tuple[Floats, Floats]:
    link = their_family.link
    with np.errstate(over="ignore", invalid="ignore"):
        return link.inverse(linear), np.nan_to_num(link.inverse_deriv(linear))


def their_family(results: Any) -> Any:
    """The statsmodels family, with its link, of a GLM or a discrete model."""
    from statsmodels.genmod import families

    model = results.model
    kind = type(model).__name__
    if kind in ("Logit", "Probit"):
        return families.Binomial(getattr(families.links, kind)())
    if kind == "Poisson":
        return families.Poisson()
    if kind.startswith("NegativeBinomial"):
        geometric = getattr(model, "loglike_method", "") == "geometric"
        alpha = 1.0 if geometric else float(np.asarray(results.params)[-1])
        return families.NegativeBinomial(alpha=max(alpha, LEAST_ALPHA))
    family = copy.copy(model.family)
    family.n = 1  # a binomial family remembers the trials of its last fit
    return family


def our_family(results: Any, mu: Floats) -> Family:
    theirs, model = their_family(results), results.model
    names = [cls.__name__ for cls in type(theirs).__mro__]
    ours: Family | None = next((_BY_NAME[name]() for name in names if name in _BY_NAME), None)
    if "Tweedie" in names and theirs.var_power in _BY_POWER:
        ours = _BY_POWER[theirs.var_power]()
    elif "Tweedie" in names and 1 < theirs.var_power < 2:
        ours = families.Tweedie(theirs.var_power)
    elif "NegativeBinomial" in names:
        ours = families.NegativeBinomial(theirs.alpha)
        if type(model).__name__.startswith("NegativeBinomial"):
            method = getattr(model, "loglike_method", "")
            power = getattr(model, "parameterization", 1 if method == "nb1" else 2)
            alpha = theirs.alpha if power == 2 else theirs.alpha * mu ** (power - 2.0)
            return families.NegativeBinomial(alpha, alpha_fitted=method != "geometric")
    probe = np.array([0.2, 0.7])  # a family's variance function can be replaced
    if ours is None or not np.allclose(theirs.variance(probe), ours.variance(probe)):
        return families.Quasi(function=theirs.variance)
    return ours


def claims(results: Any, family: Family, declared: dict[str, Any]) -> dict[str, Any]:
    """What the fit makes no claim about, with notes that say so."""
    allow, notes = declared["allow"], declared["notes"]
    if isinstance(family, families.Quasi):
        allow, notes = allow | SPREAD_AND_SHAPE, (*notes, Fact("variance_only"))
    # The result's own scale: the model's `scaletype` is overwritten by each later fit.
    elif family.is_count and getattr(results, "scale", 1) != 1:
        allow, notes = allow | {DISPERSION}, (*notes, Fact("quasi_likelihood"))
    return {"allow": allow, "notes": notes}


def offset_of(model: Any) -> Any:
    """The offset plus the exposure, which statsmodels keeps logged."""
    parts = [getattr(model, name, None) for name in ("offset", "exposure")]
    return sum(np.asarray(part, np.float64) for part in parts if part is not None)


def require_finished(results: Any, y: Floats, mu: Floats) -> None:
    if is_binary(y, None) and np.abs(y - mu).max() < 1e-4:
        raise CannotCheck(
            "The predictors separate the outcomes perfectly, so the fit is exact and has no "
            "residuals to judge. Check its predictions on held-out rows."
        )
    if not np.isfinite(mu).all():
        raise CannotCheck("The fit has predictions that aren't finite: it did not converge.")
    stored.require_converged(results)


def _sampling_weights(results: Any, y: Floats, family: Family) -> Floats | None:
    """A 0/1 outcome has no variance to weigh. And robust errors take each row once, however often
    its frequency weight says that it occurs."""
    model, ones = results.model, np.ones(len(y))
    given, repeats = (ones * getattr(model, name, 1) for name in ("var_weights", "freq_weights"))
    trials = ones * getattr(model, "n_trials", 1)
    is_robust = stored.declared(results)["allow"] >= SPREAD_AND_SHAPE
    is_event = family.name == "binomial" and is_binary(y, trials)
    by_class = len(y) > _MANY_ROWS and np.array_equal(repeats == repeats[0], y == y[0])
    if (is_robust and (repeats != 1).any()) or (is_event and (np.ptp(given) > 0 or by_class)):
        return np.asarray(given * repeats * trials)
    return None


def _events_end_exposure(y: Floats, mu: Floats, offset: Floats) -> bool:
    """Whether 0/1 events' exposures are shorter than the model says, and no longer than others'."""
    if not (np.ptp(offset) and is_binary(y, None)):
        return False

    def longer_than(expected: Floats) -> float:
        apart = offset - np.average(offset, weights=expected)
        return float(y @ apart / np.sqrt(expected @ apart**2))

    return (
        bool(y.any())
        and longer_than(mu) < -_SURE_SDS
        and longer_than(np.full(len(y), y.mean())) < _SURE_SDS
    )


def _weights(model: Any, y: Floats, family: Family) -> tuple[Floats, Floats]:
    """Each row's inverse variance, and how many rows it stands for."""
    ones = np.ones(len(y))
    weights = ones * getattr(model, "var_weights", 1) * getattr(model, "n_trials", 1)
    repeats = ones * getattr(model, "freq_weights", 1)
    if not is_whole(repeats, 1) or repeats.min() < 0:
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


def _as_modelled(model: Any, y: Any) -> Any:
    """patsy makes two columns of a boolean or text outcome, and a GLM predicts the first."""
    names = model.endog_names if stored.stored_frame(model) else []
    levels = [found[1] for name in names if (found := re.search(r"\[(.*)]$", name))]
    if len(levels) != 2 or np.ndim(y) != 1:
        return y
    given = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y))
    known = {level_key(level): float(k == 0) for k, level in enumerate(levels)}
    coded = given.astype(object).map(lambda v: known.get(level_key(str(v))), na_action="ignore")
    if coded.count() < given.count():
        raise CannotCheck(
            f"The model's outcome is {' or '.join(levels)}, but y holds other values."
        )
    return coded.astype(float) if given is y else coded.to_numpy(float)
