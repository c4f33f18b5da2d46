"""Which of a plot's bins each row falls in, and sums over them."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from pytest_autovi.arrays import Floats, Ints

BINS = 32

# Values closer than this are one value. Shares of the range, and of the magnitude: fitted values
# that should tie differ in their last bits, and by more when y has a large offset.
_TIE_OF_RANGE = 1e-9
_TIE_OF_MAGNITUDE = 1e-13

# When the range is this many times the middle half, even bins would crowd most rows into two or
# three of them, so half of the edges move to quantiles.
_CROWDED = 12

# Edges sit just above k/32, so that evenly spaced levels never land on one.
_NUDGE = 0.0013
_EVEN = (np.arange(1, BINS) + _NUDGE) / BINS

# A kernel over neighbouring bins, which loses this much weight for each step.
_KERNEL = 0.6 ** np.abs(np.subtract.outer(np.arange(BINS), np.arange(BINS)))


def numeric_bins(x: Floats) -> Ints:
    """Bins, as uint8, free of row order, units and rounding noise. Bin 0 takes any NaN alone."""
    ordered = np.sort(x)
    n = len(ordered)
    low, high = float(ordered[0]), float(ordered[-1])
    if np.isnan(high):
        known, bins = ~np.isnan(x), np.zeros(n, np.uint8)
        if known.any():
            bins[known] = 2 + numeric_bins(x[known]).astype(np.intp) * (BINS - 2) // BINS
        return bins
    span = high - low
    tie = _TIE_OF_RANGE * span + _TIE_OF_MAGNITUDE * max(abs(low), abs(high), 1e-200)
    if span <= tie:
        return np.full(n, BINS // 2, np.uint8)
    if (ordered[(3 * n) // 4] - ordered[n // 4]) * _CROWDED >= span:
        scaled = x - (low + _NUDGE / BINS * span)
        scaled *= BINS / span
        return np.asarray(scaled, np.uint8)
    quantiles = ordered[(_EVEN[1::2] * n).astype(np.intp)]
    inner, magnitude = quantiles[-1] - quantiles[0], np.abs(quantiles).max()
    if inner > _TIE_OF_MAGNITUDE * magnitude:  # a wild value must not make all the others tie
        tie = _TIE_OF_RANGE * inner + _TIE_OF_MAGNITUDE * magnitude
    quantiles = quantiles + tie
    return bins_between(np.sort(np.concatenate([quantiles, low + _EVEN[::2] * span])), x)


def bins_between(edges: Any, x: Floats) -> Ints:
    """How many of a few edges lie below each value, as uint8."""
    if len(x) < 2000:
        return np.searchsorted(edges, x).astype(np.uint8)
    bins = np.zeros(len(x), np.uint8)
    for edge in edges:  # several times faster than a binary search
        bins += x > edge
    return bins


def spaced(count: int) -> Ints:
    """Bins for up to 32 levels, spread across the plot."""
    return (np.arange(count) * (BINS - 1) // max(count - 1, 1)).astype(np.uint8)


def level_bins(codes: Ints) -> Ints:
    """Bins, as uint8, for a factor coded 0, 1, 2, ...

    Up to 32 levels get a bin each. Beyond that, levels are taken from the most to the least common,
    and share a bin once they are too rare to fill one.
    """
    sizes = np.bincount(codes)
    if len(sizes) <= BINS:
        return np.asarray(spaced(len(sizes))[codes])
    by_size = np.argsort(-sizes, kind="stable")
    room = np.minimum(sizes[by_size], len(codes) / BINS)
    place = np.empty(len(sizes), np.uint8)
    place[by_size] = np.minimum((np.cumsum(room) - room) * (BINS / room.sum()), BINS - 1)
    return np.asarray(place[codes])


def indicator(cells: Ints, size: int, values: Floats | None = None) -> Any:
    """A sparse matrix (size, rows) that sums rows into their cells.

    `cells` is (rows,), or (ways, rows) for several ways of summing the same rows at once.
    """
    cells = np.atleast_2d(cells)
    ways, n = cells.shape
    data = np.ones(cells.size, np.float32) if values is None else np.atleast_2d(values).T.ravel()
    starts = np.arange(0, cells.size + 1, ways, dtype=np.int32)
    return csc_array((data, cells.T.astype(np.int32, order="C").ravel(), starts), (size, n))


def kernel_smoothed(sums: Floats, totals: Floats) -> Floats:
    """Sums (..., BINS) as each bin's neighbourhood would predict them from its `totals` rows."""
    return np.asarray((sums @ _KERNEL) * (totals / (totals @ _KERNEL + 1e-30)))
