"""An outcome, its predicted mean and a family -> the fit to test. For GLMs and for predictions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.counts import count_symptoms
from pytest_autovi.fits.families import COUNTS, Family
from pytest_autovi.fits.fit import MEAN_ONLY, Fit, Origin
from pytest_autovi.fits.order import jitter
from pytest_autovi.fits.variables import Variable
from pytest_autovi.options import DISPERSION, HETEROSKEDASTICITY

# A mean of exactly 0 or 1 has no variance to divide by.
_EDGE = 1e-12


def is_whole(values: Floats) -> bool:
    """Loosely enough for shares and rates that were saved as float32."""
    return bool((np.abs(values - np.rint(values)) <= 1e-4 + 2e-7 * np.abs(values)).all())


def is_binary(y: Floats, weights: Floats | None) -> bool:
    return bool(((y == 0) | (y == 1)).all() and (weights is None or (weights == 1).all()))


def outcome_fit(
    name: str,
    mu: Floats,
    X: dict[str, Variable],
    family: Family | None,
    origin: Origin,
    refit: Callable[[Ints], Fit],
) -> Fit:
    """With a design, `origin.design_scale` is the slope of the mean in the linear predictor.

    The work is put off until a check asks for it, since baselines need only y and its mean.
    """
    y = origin.y
    assert y is not None
    if family:
        family.validate(y, mu)

    def under(allow: frozenset[str], order: Ints) -> Fit:
        resid, tested = _tested(mu, family, origin, allow | origin.allowed, order)
        return Fit(fitted=mu, resid=resid, X=X, refit=refit, name=name, origin=tested)

    lazy = replace(origin, under=under)
    return Fit(fitted=mu, resid=y - mu, X=X, refit=refit, name=name, origin=lazy)


def _tested(
    mu: Floats, family: Family | None, origin: Origin, allow: frozenset[str], order: Ints
) -> tuple[Floats, Origin]:
    y, given = origin.y, origin.weights
    assert y is not None
    weights = np.ones(len(y)) if given is None else given
    shares = family.name == "binomial" if family else bool(mu.min() >= 0 and mu.max() <= 1)
    binary = shares and is_binary(y, given)
    if binary and is_binary(mu, None) and mu.min() < mu.max():
        raise CannotCheck(
            "The predictions are class labels, 0 and 1, and labels have no residuals. Give each "
            "row's probability, as predict_proba does."
        )
    if binary or (family and family.name != "normal"):
        mu = mu.clip(_EDGE * max(mu.max(), _EDGE), 1 - _EDGE if shares else None)
    sd = np.sqrt((family.variance(mu) if family else 1) / weights)
    if origin.design_scale is not None:
        origin = replace(origin, design_scale=origin.design_scale / sd)

    if binary:
        # The mean of a 0/1 outcome fixes its whole distribution, so there is nothing else to test.
        scale = float(np.sqrt(np.mean(mu * (1 - mu))))
        return y - mu, replace(origin, binary=True, scale=scale, allowed=MEAN_ONLY)
    pearson = (y - mu) / sd
    if family is None or family.name == "normal":
        return pearson, replace(origin, unit="residual" if given is None else "weighted residual")

    df = max(len(y) - (0 if origin.design is None else origin.design.shape[1]), 1)
    counts = family.name in COUNTS
    whole = counts and is_whole(y * weights) and (not shares or is_whole(weights))
    symptoms = count_symptoms(family, y, mu, weights, df) if whole else ()
    if allow & MEAN_ONLY or (DISPERSION in allow and counts):
        # Gamma errors keep one shape at every mean, so their spread can still be judged.
        alike = family.name == "gamma" and HETEROSKEDASTICITY not in allow and given is None
        gated = tuple(s for s in symptoms if s.pattern not in allow)
        if HETEROSKEDASTICITY in allow:
            gated = tuple(s for s in gated if s.pattern != DISPERSION)
        allowed = allow if alike else allow | MEAN_ONLY
        return pearson, replace(origin, unit="Pearson residual", allowed=allowed, symptoms=gated)
    if counts and not whole:
        raise CannotCheck(
            f"The {family.name} family needs whole counts, and y times its weights isn't whole. "
            "Give trials or exposures as weights, or pass allow='dispersion' to check the mean."
        )
    if not np.abs(pearson).max() > 1e-9 * np.abs(y / sd).max():
        return pearson, origin  # an exact fit, which the check refuses
    ties = np.rint(y * weights) if counts else (y == 0) * 1.0
    scores = family.normal_scores(y, mu, weights, jitter(ties, order), df)
    coupling = scores @ pearson / np.sqrt((scores @ scores) * (pearson @ pearson))
    return scores, replace(
        origin,
        unit="normal score",
        pearson=pearson,
        coupling=float(np.clip(coupling, 0, 1)),
        scale=None if family.has_own_scale else 1.0,
        symptoms=symptoms,
    )
