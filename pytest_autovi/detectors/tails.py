"""Rows that no smooth tail through the others would reach."""

import math

import numpy as np

from pytest_autovi.arrays import Floats

# Up to this share of the rows are wild if they are this many times larger than the next.
_FEW, _WILD_GAP = 0.05, 1.4
_GAPS_TRIED = 3

# The tail is the largest quarter of the other rows, up to this many. Its scale is taken to be at
# least this share of where it starts, since rounded or bounded errors may show next to none.
_TAIL_ROWS, _LEAST_TAIL_SCALE = 100, 0.15
_LEAST_TAIL_ROWS = 3

# The prior of the tail's shape, from exponential to one with no mean. A model that is held to its
# mean needs a variance, and so a shape below a half, but real tails can be heavier for a stretch.
_SHAPES = np.array([0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0])[:, None]
_LOG_PRIOR = -np.square(_SHAPES / 0.36)
_SCALES = np.geomspace(0.5, 4, 13)  # in units of the tail's median, with a flat prior in logs


def largest_first(values: Floats) -> Floats:
    return np.sort(np.abs(values))[::-1]


def has_gap(sizes: Floats) -> bool:
    return bool((_gaps(sizes) > _WILD_GAP).any())


def wild_rows(sizes: Floats) -> tuple[int, float]:
    """For errors of any shape: how many of `sizes`, largest first, no smooth tail through the
    others would reach, and -log p of that."""
    gaps, found = _gaps(sizes), [(0, 0.0)]
    for count in np.argsort(-gaps)[:_GAPS_TRIED] + 1:
        if gaps[count - 1] > _WILD_GAP:
            found.append((int(count), _beyond_tail(float(sizes[count - 1]), sizes[count:])))
    best = max(evidence for _, evidence in found)
    # Where wild rows come in several sizes, take them all.
    return max(count for count, evidence in found if evidence >= min(best, 8)), best


def _gaps(sizes: Floats) -> Floats:
    """Each of the largest over the next. Many rows could be a second hump of the errors' own shape,
    so the more there are, the less their gap counts."""
    n = len(sizes)
    most = max(min(max(3, n // 5), n - 4 * _LEAST_TAIL_ROWS), 0)
    crowding = (np.arange(1, most + 1) / max(3, _FEW * n)).clip(1) ** 2
    return np.asarray(sizes[:most] / (crowding * sizes[1 : most + 1] + 1e-100))


def _beyond_tail(size: float, others: Floats) -> float:
    """-log of the chance that a row reaches `size`, under a generalised Pareto tail.

    The chance is averaged over the tail's posterior, so that few rows can't rule a heavy one out.
    """
    count = min(len(others) // (4 if len(others) > 80 else 3), _TAIL_ROWS)
    start = float(others[count])
    least = -_LEAST_TAIL_SCALE * start * np.log((np.arange(count) + 0.5) / count)
    excess = np.maximum(others[:count] - start, least) + 1e-100
    scales = _SCALES * np.median(excess)
    rates = _SHAPES / scales
    totals = np.log1p(rates[..., None] * excess).sum(axis=-1)
    log_posterior = _LOG_PRIOR - count * np.log(scales) - (1 + 1 / _SHAPES) * totals
    log_chance = -np.log1p(rates * (size - start)) / _SHAPES
    averaged = np.logaddexp.reduce((log_posterior + log_chance).ravel())
    return max(float(np.logaddexp.reduce(log_posterior.ravel()) - averaged) - math.log(count), 0)
