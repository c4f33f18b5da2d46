"""How much of a plot is read: all of it, or only the parts that a model makes claims about."""

from collections.abc import Iterator, Sequence
from enum import Enum

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.vision.columns import COLUMNS
from pytest_autovi.vision.raster import Canvas, places_of

# Residuals of unknown shape are clipped here, so that a heavy tail can't drown a pattern.
_WINSOR = 2.5

# A column borrows its variance from its neighbours, with this much weight lost per column.
_NEARNESS = 0.6 ** np.abs(np.subtract.outer(np.arange(COLUMNS), np.arange(COLUMNS)))

_TINY = 1e-30


class Reading(Enum):
    """The claim that is tested, from the strongest to the weakest."""

    ALL = "normal errors of equal spread"
    MEAN_AND_SPREAD = "errors of equal spread and any shape"
    MEAN = "errors that average zero everywhere"


def draw(
    resid: Floats, canvases: Sequence[Canvas], reading: Reading, thinning: float = 1.0
) -> Iterator[Floats]:
    """For each canvas, the rasters of `resid` (plots, n), which is on a unit scale.

    `thinning` is how many times more rows these plots have than the nulls that they will meet.
    """
    if reading is Reading.ALL:
        places = places_of(resid)
        for canvas in canvases:
            yield canvas.draw(places)
    elif reading is Reading.MEAN_AND_SPREAD:
        offset = resid.mean(axis=1, keepdims=True)
        level = unit_scale(centred((resid - offset).clip(-_WINSOR, _WINSOR)))
        size = centred(np.abs(level))
        size = unit_scale(size - level * (size * level).mean(axis=1, keepdims=True))
        level += offset
        for canvas in canvases:
            mean, spread = column_sums(canvas.columns, level, size)
            yield canvas.draw_moments(mean * canvas.column_scale, spread * canvas.column_scale)
    else:
        squares = np.square(resid)
        # One more large residual in every column: with rare events or a long tail, a column that
        # happens to hold none would otherwise look far too sure of its mean.
        large = np.einsum("ij,ij->i", squares, squares) / (squares.sum(axis=1) + _TINY)
        for canvas in canvases:
            if canvas.known is None:
                sums, own = column_sums(canvas.columns, resid, squares)
                variance = (own + borrowed(own, canvas.totals)) / 2 + thinning * large[:, None]
            else:
                [sums] = column_sums(canvas.columns, resid)
                variance = canvas.known.variances + thinning * canvas.known.large / 2
            yield canvas.draw_moments(sums / np.sqrt(variance + _TINY))


def column_sums(columns: Ints, *values: Floats) -> list[Floats]:
    """Each of `values` (plots, n), summed within columns to (plots, COLUMNS)."""
    plots = len(values[0])
    cells = (columns + np.arange(0, plots * COLUMNS, COLUMNS)[:, None]).ravel()
    return [np.bincount(cells, v.ravel(), plots * COLUMNS).reshape(plots, -1) for v in values]


def borrowed(sums: Floats, totals: Floats) -> Floats:
    """Column sums as each column's neighbourhood would predict them."""
    return np.asarray((sums @ _NEARNESS) * (totals / (totals @ _NEARNESS)))


def centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))


def unit_scale(values: Floats) -> Floats:
    """Each plot divided by its root mean square."""
    mean_square = np.einsum("...i,...i->...", values, values) / values.shape[-1]
    return np.asarray(values / np.sqrt(mean_square + _TINY)[..., None])
