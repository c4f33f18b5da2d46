"""The x axis of a plot: which of the raster's columns each row falls in."""

import numpy as np

from pytest_autovi.arrays import Floats, Ints

COLUMNS = 32

# Values closer than this are one value. Shares of the range, and of the magnitude: fitted values
# that should tie differ in their last bits, and by more when y has a large offset.
_TIE_OF_RANGE = 1e-9
_TIE_OF_MAGNITUDE = 1e-13

# When the range is this many times the middle half, even columns would crowd most rows into two
# or three of them, so half of the edges move to quantiles.
_CROWDED = 12

# Edges sit just above k/32, so that evenly spaced levels never land on one.
_EVEN = (np.arange(1, COLUMNS) + 0.0013) / COLUMNS


def numeric_columns(x: Floats) -> Ints:
    """Columns, as uint8, for finite values. Free of row order, units and rounding noise."""
    ordered = np.sort(x)
    n = len(ordered)
    low, high = float(ordered[0]), float(ordered[-1])
    span = high - low
    tie = _TIE_OF_RANGE * span + _TIE_OF_MAGNITUDE * max(abs(low), abs(high), 1e-200)
    if span <= tie:
        return np.full(n, COLUMNS // 2, np.uint8)
    if (ordered[(3 * n) // 4] - ordered[n // 4]) * _CROWDED >= span:
        scaled = x - (low + (_EVEN[0] - 1 / COLUMNS) * span)
        scaled *= COLUMNS / span
        return np.asarray(scaled, np.uint8)
    quantiles = ordered[(_EVEN[1::2] * n).astype(np.intp)] + tie
    edges = np.sort(np.concatenate([quantiles, low + _EVEN[::2] * span]))
    return np.searchsorted(edges, x).astype(np.uint8)


def spaced(count: int) -> Ints:
    """Columns for up to 32 levels, spread across the raster."""
    return (np.arange(count) * (COLUMNS - 1) // max(count - 1, 1)).astype(np.uint8)


def level_columns(codes: Ints) -> Ints:
    """Columns, as uint8, for a factor coded 0, 1, 2, ...

    Up to 32 levels get a column each. Beyond that, levels are taken from the most to the least
    common, and share a column once they are too rare to fill one.
    """
    sizes = np.bincount(codes)
    if len(sizes) <= COLUMNS:
        return np.asarray(spaced(len(sizes))[codes])
    by_size = np.argsort(-sizes, kind="stable")
    room = np.minimum(sizes[by_size], len(codes) / COLUMNS)
    place = np.empty(len(sizes), np.uint8)
    place[by_size] = np.minimum((np.cumsum(room) - room) * (COLUMNS / room.sum()), COLUMNS - 1)
    return np.asarray(place[codes])
