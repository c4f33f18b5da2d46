"""How well a fit predicts each of its rows from the others."""

import math

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.nulls.design import Design


def held_out_score(fit: Fit, power: float) -> float:
    """The leave-one-out log likelihood, up to a constant of the family.

    It is exact for least squares, and one step of refitting for a GLM. An outcome that was raised
    to `power` is scored on its own scale, by the Jacobian of Box and Cox (1964).
    """
    family, design, y = fit.family, fit.design, fit.outcome
    if family is None or design is None or family.name not in Family.with_deviance():
        return -math.inf
    weights = np.ones(fit.n) if fit.weights is None else fit.weights
    leverage = _leverage(fit, family, design)
    left_out = y - (y - fit.fitted) / (1 - leverage).clip(1e-6)
    # A lone row of a level is fitted exactly by every edit, and has no error to count.
    left_out = np.where(np.abs(y - fit.fitted) > 1e-9 * np.abs(y).max(), left_out, fit.fitted)
    if type(family) is not Family:
        low, high = family.support
        left_out = left_out.clip(low + (fit.fitted - low) / 10, min(high, 1e300) - 1e-9)
    deviance = float(weights @ family.deviance(y, left_out))
    if family.name == "negative binomial":
        return _negative_binomial(fit, deviance)
    if family.is_count:
        return -deviance / 2
    return -fit.n * math.log(deviance / fit.n + 1e-300) / 2 + _jacobian(y, power)


def cooks_distances(fit: Fit) -> Floats:
    """How far leaving out each row would move the coefficients; 0 where that isn't known."""
    family, design = fit.family, fit.design
    if family is None or design is None or family.name not in Family.with_deviance():
        return np.zeros(fit.n)
    leverage = _leverage(fit, family, design)
    squares = np.square(fit.outcome - fit.fitted) * _precisions(fit, family)
    variance = squares.sum() / max(fit.n - leverage.sum(), 1) + 1e-300
    return np.asarray(
        squares * leverage / (leverage.sum() * variance * (1 - leverage).clip(1e-6) ** 2)
    )


def _leverage(fit: Fit, family: Family, design: Design) -> Floats:
    if type(family) is not Family:
        design = design.scaled(np.sqrt(_precisions(fit, family)))
    return np.asarray(design.projection().leverage)


def _precisions(fit: Fit, family: Family) -> Floats:
    weights = np.ones(fit.n) if fit.weights is None else fit.weights
    if type(family) is Family:
        return weights
    return np.asarray(weights / family.variance(fit.fitted.clip(1e-9)).clip(1e-12))


def _negative_binomial(fit: Fit, deviance: float) -> float:
    """Each fit has its own alpha, so deviances compare only beside their saturated likelihoods."""
    from scipy.stats import nbinom

    assert fit.family is not None
    size, y = 1 / (fit.family.parameter or 1), np.rint(fit.outcome)
    return float(np.sum(nbinom.logpmf(y, size, size / (size + y)))) - deviance / 2


def _jacobian(raised: Floats, power: float) -> float:
    if power == 1:
        return 0.0
    if power == 0:
        return -float(raised.sum())
    # A zero has no Jacobian, and counts as half the least value above it.
    logs = np.log(np.maximum(raised, raised[raised > 0].min() / 2)) / power
    return float(len(raised) * math.log(abs(power)) + (power - 1) * logs.sum())
