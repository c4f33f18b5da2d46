"""How much a departure matters, whatever the number of rows."""

import math

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.options import SEVERITIES

# The model violations index of Li et al., and their words for it.
_MODERATE_MVI, _STRONG_MVI = 6, 8

# Rare events carry little information a row, so a grossly wrong rate has a low MVI. A mean that
# is off by these shares of itself is moderate or strong too...
MODERATE_ERROR, _STRONG_ERROR = 0.1, 0.5
# ...if that holds over this share of the rows or of the predicted total, with no less than a
# fifth of it in the total, and by this many standard errors (many ranges are tried).
_SIZEABLE = 0.08
SURE = 4.0


def mvi(vss: float, n: float) -> float:
    return 10 + vss - math.log(n)


def severity_of(index: float) -> str:
    return SEVERITIES[(index >= _MODERATE_MVI) + (index > _STRONG_MVI)]


def severity_of_divergence(divergence: float, n: float) -> str:
    return severity_of(mvi(math.log1p(max(divergence, 0)), n))


def rank(severity: str) -> int:
    return SEVERITIES.index(severity)


def wrong_rate(
    rows: Floats,
    expected: Floats,
    excess: Floats,
    variance: Floats,
    *,
    ordered: bool,
    sure: float = SURE,
) -> tuple[float, int, int, str] | None:
    """The run of columns whose total is most surely off by a sizeable share of itself.

    Arguments are sums by column. Gives that run's z, its first and last column, and its severity.
    """
    k = len(rows)
    first, last = np.triu_indices(k)
    if not ordered:
        keep = (first == last) | (last - first == k - 1)
        first, last = first[keep], last[keep]
    running = np.cumsum(np.c_[np.zeros(4), [rows, expected, excess, variance]], axis=1)
    size, total, off, noise = running[:, last + 1] - running[:, first]
    z = np.abs(off) / np.sqrt(np.maximum(noise, 1e-200))
    part = total / max(expected.sum(), 1e-200)
    sizeable = (np.maximum(size / rows.sum(), part) >= _SIZEABLE) & (part >= _SIZEABLE / 5)
    # Less one standard error, since the run was picked for being far off.
    share = np.abs(off) * (1 - 1 / np.maximum(z, 1)) / np.maximum(total, 1e-200)
    z = np.where(sizeable & (z >= sure) & (share >= 0.9 * MODERATE_ERROR), z, 0)
    if not z.any():
        return None
    whole = int(np.flatnonzero(first == 0)[-1])
    best = whole if z[whole] > 0.9 * z.max() else int(z.argmax())
    severity = "strong" if share[best] >= _STRONG_ERROR else "moderate"
    return float(z[best]), int(first[best]), int(last[best]), severity
