"""Error models: from what a fit assumes, and what is allowed, to its residuals and their nulls."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints, rms
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.counts import Counts, is_whole
from pytest_autovi.fits.families import Binomial, Family, Gamma, Quasi
from pytest_autovi.fits.fit import Fit, Residuals
from pytest_autovi.fits.rounding import unrounded
from pytest_autovi.nulls.amounts import RatioBootstrap, Ratios
from pytest_autovi.nulls.design import Design
from pytest_autovi.nulls.noise import jitter
from pytest_autovi.nulls.parametric import Bernoulli, Rotation, Simulated
from pytest_autovi.nulls.resampling import Permutation, ResidualBootstrap, weighted_fit
from pytest_autovi.nulls.sample import Null, NullModel, Sample
from pytest_autovi.nulls.wild import Wild
from pytest_autovi.patterns import (
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    INTERACTION,
    OUTLIERS,
    SPREAD_AND_SHAPE,
)

# Rare events carry little information a row, so a grossly wrong rate has a low MVI. A mean that is
# off by this share of itself matters anyway; and so does the share of rows past a quantile.
RATE_MARGIN, _COVERAGE_MARGIN = 0.1, 0.25

_EDGE = 1e-12  # a mean of exactly 0 or 1 has no variance to divide by
_ODD_SHARE = 0.02  # of rows that may break a rule, such as "never negative", without voiding it


def residuals_of(fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
    if fit.errors is not None:
        return fit.errors.residuals(fit, allowed, order)
    if fit.nulls is not None:
        return _with_own_nulls(fit, allowed)
    if fit.quantile is not None:
        return _coverage(fit, fit.quantile, allowed)
    if fit.y is None or (fit.family and type(fit.family) is Family):
        return _normal(fit, allowed, order)
    return _about_the_mean(fit, fit.y, allowed, order)


@dataclass(frozen=True)
class Unknown:
    """Errors that no null model describes. Only a baseline can judge them."""

    why: str

    def residuals(self, fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
        raise CannotCheck(
            f"{self.why} A baseline can judge it as it is: use assert_residuals_no_worse."
        )


class SamplingWeights:
    """Weights that say how many rows each stands for, and may depend on its outcome."""

    def residuals(self, fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
        assert fit.family is not None
        assert fit.weights is not None
        precision = fit.family.variance(fit.fitted).clip(_EDGE) ** -0.5
        design = fit.design.scaled(precision) if fit.design else None
        values = (fit.outcome - fit.fitted) * precision * fit.weights / fit.weights.mean()
        return of_any_shape(
            refitted(values, design),
            allowed | SPREAD_AND_SHAPE | {DISPERSION, *[OUTLIERS] * is_binary(fit.outcome, None)},
            design=design,
            unit="weighted Pearson residual",
            rate_margin=RATE_MARGIN if is_amount(fit.outcome) else None,
        )


def of_any_shape(values: Floats, allowed: frozenset[str], **more: Any) -> Residuals:
    """Residuals that are normal and of equal spread, but for what is allowed."""
    nulls: tuple[NullModel, ...] = (Rotation,)
    if HETEROSKEDASTICITY in allowed:
        # Flipping signs keeps each row's own spread, but no skew. Resampling keeps the skew, but
        # only a smooth of the spread.
        nulls = (Wild, ResidualBootstrap)
    elif allowed & SPREAD_AND_SHAPE:
        nulls = (Permutation,)
    return Residuals(values=values, allowed=allowed, nulls=nulls, **more)


def refitted(values: Floats, design: Design | None) -> Floats:
    """Values made orthogonal to the design, as the nulls will be.

    To first order, estimation moves them only within its span, whatever the estimator.
    """
    return values if design is None else design.projection().residuals(values)


def is_binary(y: Floats, weights: Floats | None) -> bool:
    return bool(((y == 0) | (y == 1)).all() and (weights is None or (weights == 1).all()))


def is_amount(y: Floats) -> bool:
    """Whether outcomes are never negative, but for the odd refund or typo."""
    return bool(np.count_nonzero(y < 0) <= _ODD_SHARE * np.count_nonzero(y) + 1 and y.max() > 0)


def _with_own_nulls(fit: Fit, allowed: frozenset[str]) -> Residuals:
    assert fit.nulls is not None
    return Residuals(
        values=fit.resid,
        allowed=allowed,
        nulls=(partial(Simulated, source=fit.nulls, scale=rms(fit.resid)),),
        design=fit.design,
        unit=fit.unit,
        available=None if callable(fit.nulls) else len(fit.nulls),
        keeps_dependence=True,
    )


def _normal(fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
    values = fit.resid
    if fit.y is not None and fit.unit == "residual" and not allowed >= SPREAD_AND_SHAPE:
        df = fit.n - (fit.design.size if fit.design else 0)
        if (smooth := unrounded(fit.y, values, df, order)) is not None:
            values = refitted(smooth, fit.design)
    return of_any_shape(values, allowed, design=fit.design, unit=fit.unit)


def _coverage(fit: Fit, quantile: float, allowed: frozenset[str]) -> Residuals:
    """A row lies above its quantile with a known chance, whatever its distribution."""
    error = fit.outcome - fit.fitted
    values = (error > 0) - (1 - quantile)
    tied = np.abs(error) <= 1e-5 * np.median(np.abs(error))
    values[tied] = 0
    if np.count_nonzero(tied) > _ODD_SHARE * fit.n + (fit.design.size if fit.design else 0):
        allowed |= {INTERACTION, DEPENDENCE}  # only the plots allow for ties
    chance = np.full(fit.n, 1 - quantile)
    events = _events(values, chance, allowed, fit.design, "coverage residual", _COVERAGE_MARGIN)
    if fit.design is None:
        return events
    # Refitting moves the coverage most where the errors are narrowest.
    pulled = fit.design.scaled(weighted_fit(error, fit.design.matrix)[1] ** -0.5)
    return replace(events, nulls=(partial(Bernoulli, chance=chance, pulled=pulled),))


def _events(
    values: Floats,
    chance: Floats,
    allowed: frozenset[str],
    design: Design | None,
    unit: str,
    rate_margin: float,
) -> Residuals:
    """The chance of an event fixes its whole distribution, so there is nothing else to test."""
    return Residuals(
        values=values,
        allowed=allowed | SPREAD_AND_SHAPE | {DISPERSION, OUTLIERS},
        nulls=(partial(Bernoulli, chance=chance),),
        design=design,
        unit=unit,
        scale=float(np.mean(chance * (1 - chance))) ** 0.5,
        chance=chance,
        rate_margin=rate_margin,
    )


def _about_the_mean(fit: Fit, y: Floats, allowed: frozenset[str], order: Ints) -> Residuals:
    """With a design, its `scale` is the slope of the mean in the linear predictor."""
    family, mu = fit.family, fit.fitted
    weights = np.ones(fit.n) if fit.weights is None else fit.weights
    shares = family.support == (0, 1) if family else bool(mu.min() >= 0 and mu.max() <= 1)
    binary = shares and is_binary(y, fit.weights)
    if binary and is_binary(mu, None) and mu.min() < mu.max():
        raise CannotCheck(
            "The predictions are class labels, 0 and 1, and labels have no residuals. Give each "
            "row's probability, as predict_proba does."
        )
    if binary:
        family = Binomial()
    if family is None and not y.any():
        raise CannotCheck(
            f"All {fit.n:,} outcomes are 0, though the predictions aren't. Either the labels are "
            "broken, or events are too rare for so few rows."
        )
    if family is None:
        margin = RATE_MARGIN if is_amount(y) else None
        found = of_any_shape(fit.resid, allowed, design=fit.design, unit=fit.unit)
        return _allowing_for_skew(replace(found, rate_margin=margin), fit, np.sqrt(weights))

    if family.support[0] >= 0:
        mu = mu.clip(_EDGE * max(mu.max(), _EDGE), 1 - _EDGE if shares else None)
    family = family.estimated(y, mu, weights)
    precision = np.sqrt(weights / family.variance(mu))
    design = fit.design.scaled(precision) if fit.design else None
    if binary and DEPENDENCE not in allowed:
        events = _events(y - mu, mu, allowed, design, "residual", RATE_MARGIN)
        return replace(events, errors=(y - mu) * precision)

    pearson = (y - mu) * precision
    df = max(fit.n - (design.size if design else 0), 1)
    whole = family.is_count and is_whole(y * weights) and (not shares or is_whole(weights))
    counts = Counts(family, y, mu, weights, df) if whole and not binary else None
    relaxed = allowed & SPREAD_AND_SHAPE or (DISPERSION in allowed and family.is_count)
    margin = RATE_MARGIN if is_amount(y) else None
    if relaxed or isinstance(family, Quasi):
        # Gamma errors keep one shape at every mean, so their spread can still be judged.
        alike = isinstance(family, Gamma) and fit.weights is None
        found = of_any_shape(
            refitted(pearson, design),
            allowed if alike and HETEROSKEDASTICITY not in allowed else allowed | SPREAD_AND_SHAPE,
            design=design,
            unit="Pearson residual",
            rate_margin=margin,
            counts=counts,
        )
        return _allowing_for_skew(found, fit, precision)
    if family.is_count and not whole:
        raise CannotCheck(
            f"The {family.name} family needs whole counts, and y times its weights isn't whole. "
            "Give trials or exposures as weights, or pass allow='dispersion' to check the mean."
        )
    ties = np.rint(y * weights) if family.is_count else (y == 0) * 1.0
    scores = family.normal_scores(y, mu, weights, jitter(ties, order), df)
    return Residuals(
        values=refitted(scores, design),
        allowed=allowed,
        nulls=(Rotation,),
        design=design,
        unit="normal score",
        scale=1.0 if family.states_spread else None,
        errors=pearson,
        rate_margin=margin,
        counts=counts,
    )


def _allowing_for_skew(found: Residuals, fit: Fit, precision: Floats) -> Residuals:
    """For amounts that are held only to their mean. `precision` turns an error into a residual."""
    if found.rate_margin is None or len(found.nulls) < 2:
        return found

    def second(sample: Sample) -> Null:
        if ratios := Ratios.of(fit.outcome, fit.fitted):
            return RatioBootstrap(sample, ratios, fit.fitted * precision)
        return found.nulls[1](sample)

    return replace(found, nulls=(found.nulls[0], second))
