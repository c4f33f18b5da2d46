"""Counts beside the variance and the zeros that their model gives them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats

_WHOLE_SHARE = 0.9  # a few fractions among counts are slips, and don't make them amounts


def is_whole(values: Floats, share: float = _WHOLE_SHARE) -> bool:
    """Loosely enough for shares and rates that were saved as float32. Zeros prove nothing."""
    values = values[values != 0]
    fractions = np.count_nonzero(np.abs(values - np.rint(values)) > 1e-4 + 2e-7 * np.abs(values))
    return bool(fractions <= (1 - share) * len(values))


@dataclass(frozen=True, eq=False)
class Counts:
    family: Any
    y: Floats
    mu: Floats
    weights: Floats
    df: int

    @property
    def pearson_ratio(self) -> float:
        return float(np.mean(self._squares / self._variance)) * self.df / len(self.y)

    @cached_property
    def _variance(self) -> Floats:
        return np.asarray(self.family.variance(self.mu) * self.weights)

    @cached_property
    def _squares(self) -> Floats:
        return np.asarray(np.square((self.y - self.mu) * self.weights) * (len(self.y) / self.df))

    @cached_property
    def excess_variance(self) -> Floats:
        """Less its regression on the residual, so that an error in the mean doesn't count twice."""
        skew = 2 * self._variance / (self.mu * self.weights) - 1
        excess = self._squares - self._variance - skew * (self.y - self.mu) * self.weights
        return np.asarray(excess / (self._variance + 1))

    @cached_property
    def variance_ratio(self) -> float:
        return 1 + float(self.excess_variance.sum() / np.sum(self._variance / (self._variance + 1)))

    @cached_property
    def zeros(self) -> Floats:
        return np.asarray(1 - self.family.above(0, self.mu, self.weights))

    @cached_property
    def most_zeros(self) -> Floats:
        """Each row's chance of a zero, under the form of overdispersion that gives the most."""
        mean = self.mu * self.weights
        linear = max(self.variance_ratio, 1) * self._variance / mean - 1
        square = max((self._squares - mean).sum() / (mean @ mean), 0) * mean
        wider = (np.exp(-mean * np.log1p(d) / d) for d in (linear.clip(1e-9), square.clip(1e-9)))
        return np.asarray(max(self.zeros, *wider, key=np.sum))
