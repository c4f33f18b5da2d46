"""Distributions of an outcome about its mean, and the normal scores that they give it.

The scores are the randomised quantile residuals of Dunn and Smyth (1996).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pytest_autovi.arrays import Floats
from pytest_autovi.errors import CannotCheck

COUNTS = ("poisson", "negative binomial", "binomial")
_TWEEDIE_TERMS = 48
_TWEEDIE_CHUNK = 20_000


@dataclass(frozen=True, eq=False)
class Family:
    """`y` has mean `mu` and a variance proportional to `variance(mu) / weights`."""

    name: str
    alpha: Floats | float = 0.0  # negative binomial: variance = mu + alpha * mu^2
    power: float = 1.5  # Tweedie: variance = mu^power
    alpha_fitted: bool = False

    @property
    def has_own_scale(self) -> bool:
        """Whether the spread is estimated from the data, so that it can't be wrong as a whole."""
        return self.name not in COUNTS or self.alpha_fitted

    def variance(self, mu: Floats) -> Floats:
        if self.name in COUNTS:
            return np.asarray(mu + (-1 if self.name == "binomial" else self.alpha) * mu**2)
        powers = {"normal": 0, "gamma": 2, "inverse gaussian": 3}
        return np.asarray(mu ** powers.get(self.name, self.power))

    def validate(self, y: Floats, mu: Floats) -> None:
        """Refuse outcomes and means that the family can't have."""
        if self.name == "normal" or not len(y):
            return
        positive = self.name in ("gamma", "inverse gaussian")
        top = 1 if self.name == "binomial" else np.inf
        rule = "above 0" if positive else "from 0 to 1" if top == 1 else "of 0 or more"
        for label, values in (("outcomes", y), ("predictions", mu)):
            wrong = (values > top) | (values <= 0 if positive else values < 0)
            if wrong.any():
                raise CannotCheck(
                    f"The {self.name} family needs {label} {rule}, but one is "
                    f"{values[wrong][0]:g}. Predictions are means on the outcome's scale"
                    + (
                        ", and a binomial outcome is a share, with trials as weights." * (top == 1)
                        or "."
                    )
                )

    def normal_scores(
        self, y: Floats, mu: Floats, weights: Floats, jitter: Floats, df: int
    ) -> Floats:
        """N(0, 1) if the family is right. `df` is the rows less the fitted coefficients."""
        below, above = self._tails(y, mu, weights, df)
        tied = np.maximum(1 - below - above, 0)
        tied[tied < 1e-14] = 0
        below, above = below + jitter * tied, above + (1 - jitter) * tied
        size = -special.ndtri(np.minimum(below, above))
        # Past the reach of float64 a tail has no size left; the Pearson residual stands in.
        pearson = np.abs(y - mu) * np.sqrt(weights / self.variance(mu))
        if self.name not in COUNTS:
            pearson /= np.sqrt(np.mean(pearson**2))
        return np.asarray(np.copysign(np.minimum(size, pearson.clip(8, 40)), below - above))

    def _tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        """P(Y < y) and P(Y > y)."""
        if self.name in COUNTS:
            return self._count_tails(np.rint(y * weights), mu, weights)
        if self.name == "gamma":
            shape = weights * _gamma_shape(y / mu, weights, df)
            return special.gammainc(shape, shape * y / mu), special.gammaincc(shape, shape * y / mu)
        if self.name == "inverse gaussian":
            shape = weights * df / (weights * (y - mu) ** 2 / (y * mu**2)).sum()
            root = np.sqrt(shape / y)
            mirror = np.exp(2 * shape / mu + special.log_ndtr(-root * (y / mu + 1)))
            plain = root * (y / mu - 1)
            return special.ndtr(plain) + mirror, np.maximum(special.ndtr(-plain) - mirror, 0)
        return _tweedie_tails(y, mu, weights, df, self.power)

    def _count_tails(self, count: Floats, mu: Floats, weights: Floats) -> tuple[Floats, Floats]:
        one_up = np.maximum(count, 1)
        if self.name == "poisson":
            below = special.gammaincc(one_up, mu * weights)
            above = special.gammainc(count + 1, mu * weights)
        elif self.name == "binomial":
            below = special.betainc(weights - one_up + 1, one_up, 1 - mu)
            above = special.betainc(count + 1, np.maximum(weights - count, 1), mu)
            above[count == weights] = 0
        else:
            size, odds = weights / self.alpha, self.alpha * mu
            below = special.betainc(size, one_up, 1 / (1 + odds))
            above = special.betainc(count + 1, size, odds / (1 + odds))
        below[count == 0] = 0
        return below, above


def _gamma_shape(ratio: Floats, weights: Floats, df: int) -> float:
    """By maximum likelihood: the Pearson estimate is so noisy that it bends the scores."""
    half_deviance = (weights * (ratio - 1 - np.log(ratio))).sum() / df
    distinct = weights[:1] if np.ptp(weights) == 0 else weights
    shape = 0.5 / max(half_deviance, 1e-30)
    for _ in range(5 * (shape * distinct.min() < 1e6)):
        each = shape * distinct
        shape *= np.mean(distinct * (np.log(each) - special.digamma(each))) / half_deviance
    return float(shape)


def _tweedie_scale(y: Floats, mu: Floats, weights: Floats, df: int, power: float) -> float:
    """The Pearson estimate and the one that the zeros give, averaged by their precision."""
    squares = weights * (y - mu) ** 2 / mu**power
    by_spread = np.log(squares.sum() / df)
    zeros = int((y == 0).sum())
    if not 3 <= zeros < len(y):
        return float(np.exp(by_spread))
    rate = weights * mu ** (2 - power) / (2 - power)
    by_zeros = by_spread
    for _ in range(12):
        events = rate * np.exp(-by_zeros)
        none = np.exp(-events)
        slope = (events * none).sum() + 1e-12
        by_zeros += np.clip((zeros - none.sum()) / slope, -0.7, 0.7)
    precisions = (
        len(y) * squares.mean() ** 2 / squares.var(),
        slope**2 / (none @ (1 - none) + 1e-12),
    )
    return float(np.exp(np.average([by_spread, by_zeros], weights=precisions)))


def _tweedie_tails(
    y: Floats, mu: Floats, weights: Floats, df: int, power: float
) -> tuple[Floats, Floats]:
    """A Poisson number of gamma amounts, summed over the likely numbers."""
    scale = _tweedie_scale(y, mu, weights, df, power) / weights
    events = mu ** (2 - power) / (scale * (2 - power))
    amounts = y / (scale * (power - 1) * mu ** (power - 1))
    shape = (2 - power) / (power - 1)
    none = np.exp(-events)
    below, above = np.zeros(len(y)), 1 - none
    positive = np.flatnonzero(y > 0)
    for rows in np.array_split(positive, -(-len(positive) // _TWEEDIE_CHUNK) or 1):
        rate = events[rows, None]
        first = np.maximum(np.floor(rate - 5 * np.sqrt(rate)), 1)
        width = 10 * np.sqrt(rate) + 4
        terms = int(min(width.max(initial=1), _TWEEDIE_TERMS))
        k = first + np.ceil(np.maximum((width - 1) / terms, 1)) * np.arange(terms)
        chance = special.softmax(k * np.log(rate) - special.gammaln(k + 1), axis=1)
        above[rows] *= (chance * special.gammaincc(k * shape, amounts[rows, None])).sum(axis=1)
        below[rows] = np.maximum(1 - above[rows], 0)
    return below, above
