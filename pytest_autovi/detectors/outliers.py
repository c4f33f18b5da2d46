"""Extreme rows, which a raster can't show, since it clips at six SDs."""

import math

import numpy as np
from scipy.special import logsumexp

from pytest_autovi.arrays import Floats, normal_evidence
from pytest_autovi.detectors.detector import Detector

# Wild rows are at most this share of all, and this many times larger than the next.
_WILD_SHARE, _WILD_GAP = 0.05, 1.4
_GAPS_TRIED = 3

# The tail is the largest quarter of the other rows, up to this many. Its scale is taken to be at
# least this share of where it starts, since rounded or bounded errors may show next to none.
_TAIL_ROWS, _LEAST_TAIL_SCALE = 100, 0.15
_LEAST_TAIL_ROWS = 3

# Shape over scale, in units of the tail's median: from a bounded tail to one with no mean.
_TAIL_GRID = np.r_[1e-6, 0.04, 0.08, 0.13, 0.2, 0.3, 0.45, 0.7, 1, 1.5, 2.5, 4, 8]


class LargestResidual(Detector):
    """For normal errors: the largest studentised residual."""

    weights = (0.04,)

    def __init__(self, leverage: Floats, df: int | None) -> None:
        """`df` is that of the plots' own scale, or None if the scale is known."""
        self._inflation, self._df = (1 - leverage).clip(1e-4) ** -0.5, df

    def score(self, plots: Floats) -> Floats:
        largest, n = np.abs(plots * self._inflation).max(axis=1), plots.shape[1]
        if self._df:  # the row swells the scale that it is measured by
            share = np.square(largest, dtype=np.float64) / n
            largest = np.sqrt((1.5 - self._df) * np.log1p(-share.clip(0, 1 - 1e-6)))
        return self._evidence(largest, n)[None]

    def score_every_row(self, resid: Floats) -> Floats:
        return self._evidence(np.array([max(resid.max(), -resid.min())]), len(resid))

    @staticmethod
    def _evidence(largest: Floats, n: int) -> Floats:
        return np.asarray(normal_evidence(largest) - math.log(2 * n))


class WildRows(Detector):
    """For errors of any shape: rows that no smooth tail through the others would reach."""

    weights = (0.25,)

    def score(self, plots: Floats) -> Floats:
        sizes = np.sort(np.abs(plots), axis=1)[:, ::-1]
        scores = np.zeros((1, len(plots)))
        for plot in np.flatnonzero(has_gap(sizes)):
            scores[0, plot] = wild_rows(sizes[plot])[1]
        return scores

    def score_every_row(self, resid: Floats) -> Floats:
        return np.array([wild_rows(largest_first(resid))[1]])


def largest_first(values: Floats) -> Floats:
    return np.sort(np.abs(values))[::-1]


def has_gap(sizes: Floats) -> Floats:
    most = _most_wild(sizes.shape[-1])
    return np.asarray((sizes[..., :most] > _WILD_GAP * sizes[..., 1 : most + 1]).any(axis=-1))


def wild_rows(sizes: Floats) -> tuple[int, float]:
    """How many of `sizes`, largest first, stand apart from the rest, and -log p of that."""
    most = _most_wild(len(sizes))
    gaps = sizes[:most] / (sizes[1 : most + 1] + 1e-300)
    found = [(0, 0.0)]
    for count in np.argsort(-gaps)[:_GAPS_TRIED] + 1:
        if gaps[count - 1] > _WILD_GAP:
            found.append((int(count), _beyond_tail(float(sizes[count - 1]), sizes[count:])))
    best = max(evidence for _, evidence in found)
    # Where wild rows come in several sizes, take them all.
    return max(count for count, evidence in found if evidence >= min(best, 8)), best


def _most_wild(n: int) -> int:
    return max(min(max(3, int(_WILD_SHARE * n)), n - 4 * _LEAST_TAIL_ROWS), 0)


def _beyond_tail(size: float, others: Floats) -> float:
    """-log of the chance that a row reaches `size`, under a generalised Pareto tail.

    The chance is averaged over the tail's posterior, on the grid of Zhang and Stephens (2009), so
    that few rows can't rule a heavy tail out.
    """
    count = min(len(others) // (4 if len(others) > 80 else 3), _TAIL_ROWS)
    start = float(others[count])
    least = -_LEAST_TAIL_SCALE * start * np.log((np.arange(count) + 0.5) / count)
    excess = np.maximum(others[:count] - start, least) + 1e-300
    theta = _TAIL_GRID / np.median(excess)
    total = np.log1p(theta[:, None] * excess).sum(axis=1)
    log_posterior = count * np.log(theta / total) - total
    log_chance = -count * np.log1p(np.log1p(theta * (size - start)) / total)
    return max(
        float(logsumexp(log_posterior) - logsumexp(log_posterior + log_chance)) - math.log(count), 0
    )
