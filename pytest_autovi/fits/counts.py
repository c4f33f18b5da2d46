"""Two faults of count models that have names of their own: overdispersion and excess zeros."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, normal_evidence
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.patterns import DISPERSION, HETEROSKEDASTICITY, NON_NORMALITY

# Overdispersion brings zeros with it, in a number that depends on its exact form. Zeros count as
# a fault of their own only this far beyond what a negative binomial would give.
_ZEROS_MARGIN = 1.15

_WHOLE_SHARE = 0.9  # a few fractions among counts are slips, and don't make them amounts
_MOST_BARS, _ROWS_DRAWN = 30, 5000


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

    def scores(self, allowed: frozenset[str]) -> dict[str, Floats]:
        """For each claim that stands, what each row adds to the evidence against it."""
        scores = {}
        if self.family.states_spread and not allowed & {DISPERSION, HETEROSKEDASTICITY}:
            scores[DISPERSION] = self._excess_variance
        if NON_NORMALITY not in allowed:
            scores[NON_NORMALITY] = (self.y == 0) - np.minimum(_ZEROS_MARGIN * self._most_zeros, 1)
        return scores

    def symptoms(self, allowed: frozenset[str]) -> list[Symptom]:
        n, ratio, name = len(self.y), self._variance_ratio, self.family.name
        zeros, expected = int(np.count_nonzero(self.y == 0)), float(self._zeros.sum())
        found = []
        for pattern, scores in self.scores(allowed).items():
            if (total := float(scores.sum())) <= 0:
                continue
            evidence = float(normal_evidence(total / np.sqrt(scores @ scores + 1)))
            if pattern == DISPERSION:
                divergence = n * (np.log(ratio) + 1 / ratio - 1) / 2
                pearson = self._squares / self._variance * (self.df / n)
                if pearson.mean() <= 1:
                    continue
                effect = Fact("overdispersion", ratio=float(pearson.mean()))
                remedy = Fact("wider_family", family=name)
            else:
                divergence = zeros * np.log(zeros / max(expected, 1e-9)) - zeros + expected
                effect = Fact("excess_zeros", zeros=zeros, expected=expected)
                remedy = Fact("zero_model", family=name)
            picture = self._histogram()
            found.append(Symptom(pattern, evidence, divergence, effect, remedy, picture=picture))
        return found

    @cached_property
    def _variance(self) -> Floats:
        return np.asarray(self.family.variance(self.mu) * self.weights)

    @cached_property
    def _squares(self) -> Floats:
        return np.asarray(np.square((self.y - self.mu) * self.weights) * (len(self.y) / self.df))

    @cached_property
    def _excess_variance(self) -> Floats:
        """Less its regression on the residual, so that an error in the mean doesn't count twice."""
        skew = 2 * self._variance / (self.mu * self.weights) - 1
        excess = self._squares - self._variance - skew * (self.y - self.mu) * self.weights
        return np.asarray(excess / (self._variance + 1))

    @cached_property
    def _variance_ratio(self) -> float:
        return 1 + float(
            self._excess_variance.sum() / np.sum(self._variance / (self._variance + 1))
        )

    @cached_property
    def _zeros(self) -> Floats:
        return np.asarray(1 - self.family.above(0, self.mu, self.weights))

    @cached_property
    def _most_zeros(self) -> Floats:
        """Each row's chance of a zero, under the form of overdispersion that gives the most."""
        mean = self.mu * self.weights
        linear = max(self._variance_ratio, 1) * self._variance / mean - 1
        square = max((self._squares - mean).sum() / (mean @ mean), 0) * mean
        wider = (np.exp(-mean * np.log1p(d) / d) for d in (linear.clip(1e-9), square.clip(1e-9)))
        return np.asarray(max(self._zeros, *wider, key=np.sum))

    def _histogram(self) -> Fact:
        """How many rows have each count, beside how many should. The last bar is open-ended."""
        counts = np.rint(self.y * self.weights)
        width = int(np.quantile(counts, 0.98)) // _MOST_BARS + 1
        starts = np.arange(0, max(np.quantile(counts, 0.98), 2) + width + 1, width)
        rows = np.argsort(self.mu)[:: -(-len(counts) // _ROWS_DRAWN)]
        family, mu, weights = self.family.take(rows), self.mu[rows], self.weights[rows]
        at_least = [1, *(family.above(k - 1, mu, weights).mean() for k in starts[1:]), 0]
        return Fact(
            "counts",
            starts=starts,
            observed=np.histogram(counts, np.r_[starts, np.inf])[0],
            expected=-np.diff(at_least) * len(counts),
        )
