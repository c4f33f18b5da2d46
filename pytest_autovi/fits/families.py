"""Distributions of an outcome about its mean, and the normal scores that they give it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck

_TWEEDIE_TERMS = 48
_TWEEDIE_CHUNK = 20_000
LEAST_ALPHA = 1e-8  # below this a negative binomial is a Poisson


@dataclass(frozen=True, eq=False)
class Family:
    """`y` has mean `mu`, and a variance proportional to `variance(mu) / weights`.

    The base class is the normal family.
    """

    name: ClassVar[str] = "normal"
    is_count: ClassVar[bool] = False
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    @staticmethod
    def named(text: str) -> "Family":
        """From a validated option, such as "poisson" or "tweedie(1.3)"."""
        name, *parameter = re.split(r"[()]", text)
        if name not in Family.with_deviance():
            raise CannotCheck(f"The {name} family needs a column of probabilities for each class.")
        return Family.with_deviance()[name](*map(float, parameter[:1]))

    @staticmethod
    def with_deviance() -> "dict[str, type[Family]]":
        kinds = (Family, Poisson, Binomial, NegativeBinomial, Gamma, InverseGaussian, Tweedie)
        return {kind.name: kind for kind in kinds}

    @property
    def states_spread(self) -> bool:
        """Whether the spread is known, and so can be wrong as a whole."""
        return self.is_count

    @property
    def parameter(self) -> float | None:
        """What `named` needs, beside the name, to make this family again."""
        return None

    def take(self, rows: Ints) -> "Family":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {k: v.take(rows) for k, v in values.items() if isinstance(v, np.ndarray | Family)}
        return replace(self, **taken)

    def estimated(self, y: Floats, mu: Floats, weights: Floats) -> "Family":
        """With any parameter that wasn't given taken from the data."""
        return self

    def variance(self, mu: Floats) -> Floats:
        return np.ones(len(mu))

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.asarray(np.square(y - mu))

    def tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        """P(Y < y) and P(Y > y). `df` is the rows less the fitted coefficients."""
        z = (y - mu) * np.sqrt(weights)
        z /= np.sqrt(z @ z / df)
        return special.ndtr(z), special.ndtr(-z)

    def validate(self, y: Floats, mu: Floats, positions: Callable[[Ints], Any]) -> None:
        """Refuse outcomes and means that the family can't have."""
        low, high = self.support
        rule = "above 0" if low > 0 else "from 0 to 1" if high == 1 else "of 0 or more"
        for label, values in (("outcomes", y), ("predictions", mu)):
            if len(wrong := np.flatnonzero((values < low) | (values > high))):
                shares = ", and a binomial outcome is a share, with trials as weights"
                raise CannotCheck(
                    f"The {self.name} family needs {label} {rule}, but that at position "
                    f"{positions(wrong[:1])[0]} is {values[wrong[0]]:g}. Predictions are means on "
                    f"the outcome's scale{shares if high == 1 else ''}."
                )

    def normal_scores(
        self, y: Floats, mu: Floats, weights: Floats, jitter: Floats, df: int
    ) -> Floats:
        """Randomised quantile residuals (Dunn and Smyth, 1996): N(0, 1) if the family is right."""
        below, above = self.tails(y, mu, weights, df)
        tied = np.maximum(1 - below - above, 0)
        tied[tied < 1e-14] = 0
        below, above = below + jitter * tied, above + (1 - jitter) * tied
        size = -special.ndtri(np.minimum(below, above))
        # Past the reach of float64 a tail has no size left; the Pearson residual stands in.
        pearson = np.abs(y - mu) * np.sqrt(weights / self.variance(mu))
        if not self.is_count:
            pearson /= np.sqrt(np.mean(pearson**2))
        return np.asarray(np.copysign(np.minimum(size, pearson.clip(8, 40)), below - above))


@dataclass(frozen=True, eq=False)
class Poisson(Family):
    name: ClassVar[str] = "poisson"
    is_count: ClassVar[bool] = True
    support: ClassVar[tuple[float, float]] = (0, np.inf)

    def variance(self, mu: Floats) -> Floats:
        return mu

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.asarray(2 * special.kl_div(y, mu))

    def tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        count = np.rint(y * weights)
        below = np.where(count > 0, 1 - self.above(np.maximum(count - 1, 0), mu, weights), 0)
        return below, self.above(count, mu, weights)

    def above(self, count: Any, mu: Floats, weights: Floats) -> Floats:
        """P(a row's count > count)."""
        return np.asarray(special.gammainc(count + 1, mu * weights))


@dataclass(frozen=True, eq=False)
class Binomial(Poisson):
    name: ClassVar[str] = "binomial"
    support: ClassVar[tuple[float, float]] = (0, 1)

    def variance(self, mu: Floats) -> Floats:
        return np.asarray(mu * (1 - mu))

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.asarray(2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu)))

    def above(self, count: Any, mu: Floats, weights: Floats) -> Floats:
        chance = special.betainc(count + 1, np.maximum(weights - count, 1), mu)
        return np.where(count < weights - 0.5, chance, 0)


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Poisson):
    name: ClassVar[str] = "negative binomial"
    alpha: Any = None  # variance = mu + alpha * mu^2; one number, or one for each row
    alpha_fitted: bool = False

    @property
    def states_spread(self) -> bool:
        return not self.alpha_fitted

    @property
    def parameter(self) -> float | None:
        return None if self.alpha is None else float(np.median(self.alpha))

    def estimated(self, y: Floats, mu: Floats, weights: Floats) -> Family:
        if self.alpha is not None:
            return self
        from scipy.optimize import minimize_scalar

        count = np.rint(y * weights)

        def cost(log_alpha: float) -> float:
            size, odds = weights * np.exp(-log_alpha), np.exp(log_alpha) * mu
            ways = special.gammaln(count + size) - special.gammaln(size)
            return -float(np.sum(ways + count * np.log(odds) - (count + size) * np.log1p(odds)))

        best = minimize_scalar(cost, bounds=(-12, 6), method="bounded", options={"xatol": 0.01})
        return NegativeBinomial(float(np.exp(best.x)), alpha_fitted=True)

    def variance(self, mu: Floats) -> Floats:
        return np.asarray(mu + self.alpha * mu**2)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        size = 1 / self.alpha
        return np.asarray(2 * (special.rel_entr(y, mu) - special.rel_entr(y + size, mu + size)))

    def above(self, count: Any, mu: Floats, weights: Floats) -> Floats:
        odds = self.alpha * mu
        return np.asarray(special.betainc(count + 1, weights / self.alpha, odds / (1 + odds)))


@dataclass(frozen=True, eq=False, kw_only=True)
class ZeroModified(Poisson):
    """Counts with their own chance of a zero, as in zero-inflated and hurdle models."""

    name: ClassVar[str] = "zero-modified"
    base: Poisson
    base_mean: Floats
    ratio: Floats  # of each count's chance above zero, to its chance under `base`

    @property
    def states_spread(self) -> bool:
        return self.base.states_spread

    def variance(self, mu: Floats) -> Floats:
        square = self.ratio * (self.base.variance(self.base_mean) + self.base_mean**2)
        return np.asarray(np.maximum(square - mu**2, 1e-12))

    def above(self, count: Any, mu: Floats, weights: Floats) -> Floats:
        return np.asarray(self.ratio * self.base.above(count, self.base_mean, weights)).clip(0, 1)


@dataclass(frozen=True, eq=False)
class Tweedie(Family):
    name: ClassVar[str] = "tweedie"
    support: ClassVar[tuple[float, float]] = (0, np.inf)
    power: Any = None  # variance = mu^power

    @property
    def parameter(self) -> float | None:
        return None if self.power is None else float(self.power)

    def estimated(self, y: Floats, mu: Floats, weights: Floats) -> Family:
        """The power under which the zeros and the amounts' first two moments are likeliest."""
        if self.power is not None:
            return self
        step = -(-len(y) // _TWEEDIE_CHUNK)
        rows = np.lexsort((y, mu))[::step]
        y, mu, weights = y[rows], mu[rows], weights[rows]
        powers = np.linspace(1.05, 1.95, 19)[:, None]
        # Given its number of events a total is gamma; with any number it is nearly so.
        scale = np.mean(weights * (y - mu) ** 2 / mu**powers, axis=1, keepdims=True)
        none = np.exp(-weights * mu ** (2 - powers) / (scale * (2 - powers))).clip(
            1e-300, 1 - 1e-12
        )
        mean = mu / (1 - none)
        shape = mean**2 / np.maximum(
            (scale * mu**powers / weights + mu**2) / (1 - none) - mean**2, 1e-300
        )
        ratio = np.maximum(shape * y / mean, 1e-300)
        amount = np.log1p(-none) + shape * np.log(ratio) - ratio - special.gammaln(shape)
        return Tweedie(float(powers[np.where(y > 0, amount, np.log(none)).sum(axis=1).argmax(), 0]))

    def variance(self, mu: Floats) -> Floats:
        return np.asarray(mu**self.power)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        a, b = 1 - self.power, 2 - self.power
        return np.asarray(2 * (y**b / (a * b) - y * mu**a / a + mu**b / b))

    def tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        """A Poisson number of gamma amounts, summed over the likely numbers."""
        power = self.power
        scale = self._scale(y, mu, weights, df) / weights
        events = mu ** (2 - power) / (scale * (2 - power))
        amounts = y / (scale * (power - 1) * mu ** (power - 1))
        shape = (2 - power) / (power - 1)
        below, above = np.zeros(len(y)), 1 - np.exp(-events)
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

    def _scale(self, y: Floats, mu: Floats, weights: Floats, df: int) -> float:
        """The Pearson estimate and the one that the zeros give, averaged by their precision."""
        squares = weights * (y - mu) ** 2 / mu**self.power
        by_spread: Any = np.log(squares.sum() / df)
        zeros = int((y == 0).sum())
        if not 3 <= zeros < len(y):
            return float(np.exp(by_spread))
        rate = weights * mu ** (2 - self.power) / (2 - self.power)
        by_zeros: Any = by_spread
        for _ in range(12):
            events = rate * np.exp(-by_zeros)
            none = np.exp(-events)
            slope = (events * none).sum() + 1e-12
            by_zeros += np.clip((zeros - none.sum()) / slope, -0.7, 0.7)
        precisions = (
            len(y) * squares.mean() ** 2 / (squares.var() + 1e-300),
            slope**2 / (none @ (1 - none) + 1e-12),
        )
        return float(np.exp(np.average([by_spread, by_zeros], weights=precisions)))


@dataclass(frozen=True, eq=False)
class Gamma(Family):
    name: ClassVar[str] = "gamma"
    support: ClassVar[tuple[float, float]] = (1e-300, np.inf)

    def variance(self, mu: Floats) -> Floats:
        return np.square(mu)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.asarray(2 * (y / mu - 1 - np.log(y / mu)))

    def tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        # By maximum likelihood: the Pearson estimate is so noisy that it bends the scores.
        half_deviance = weights @ self.deviance(y, mu) / (2 * df)
        distinct = weights[:1] if np.ptp(weights) == 0 else weights
        shape: Any = 0.5 / max(half_deviance, 1e-30)
        for _ in range(5 if shape * distinct.min() < 1e6 else 0):
            each = shape * distinct
            shape *= np.mean(distinct * (np.log(each) - special.digamma(each))) / half_deviance
        shape = shape * weights
        return special.gammainc(shape, shape * y / mu), special.gammaincc(shape, shape * y / mu)


@dataclass(frozen=True, eq=False)
class InverseGaussian(Family):
    name: ClassVar[str] = "inverse gaussian"
    support: ClassVar[tuple[float, float]] = Gamma.support

    def variance(self, mu: Floats) -> Floats:
        return np.asarray(mu**3)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        return np.asarray((y - mu) ** 2 / (y * mu**2))

    def tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        shape = weights * df / (weights @ self.deviance(y, mu))
        root = np.sqrt(shape / y)
        mirror = np.exp(2 * shape / mu + special.log_ndtr(-root * (y / mu + 1)))
        plain = root * (y / mu - 1)
        return special.ndtr(plain) + mirror, np.maximum(special.ndtr(-plain) - mirror, 0)


@dataclass(frozen=True, eq=False)
class Beta(Family):
    name: ClassVar[str] = "beta"
    support: ClassVar[tuple[float, float]] = (0, 1)
    precision: Any = 1.0

    def variance(self, mu: Floats) -> Floats:
        return np.asarray(mu * (1 - mu) / (1 + self.precision))

    def tails(self, y: Floats, mu: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
        a, b = mu * self.precision, (1 - mu) * self.precision
        return special.betainc(a, b, y), special.betainc(b, a, 1 - y)


@dataclass(frozen=True, eq=False, kw_only=True)
class Quasi(Family):
    """Only a variance function, so the model is held to its mean."""

    name: ClassVar[str] = "quasi"
    function: Callable[[Floats], Floats]

    def variance(self, mu: Floats) -> Floats:
        return np.asarray(self.function(mu))
