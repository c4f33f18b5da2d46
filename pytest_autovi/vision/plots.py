"""Residuals -> rasters, showing all of the plot or only what the model makes claims about."""

from collections.abc import Iterable, Iterator
from enum import Enum

import numpy as np

from pytest_autovi.arrays import Floats, centred, unit_scale, winsorised
from pytest_autovi.views.bins import kernel_smoothed
from pytest_autovi.vision.raster import Binning, places_of

# Residuals of unknown shape are clipped here, so that a heavy tail can't drown a pattern.
_HUBER_LIMIT = 2.5

_TINY = 1e-30


class Shown(Enum):
    """The claim that a plot is held to, from the strongest to the weakest."""

    EVERYTHING = "normal errors of equal spread"
    MEAN_AND_SPREAD = "errors of equal spread and any shape"
    MEAN = "errors that average zero everywhere"


def draw(
    resid: Floats, binnings: Iterable[Binning], shown: Shown, thinning: float = 1.0
) -> Iterator[Floats]:
    """For each binning, the rasters of `resid` (plots, rows), which is on a unit scale.

    `thinning` is how many times more rows these plots have than the nulls that they will meet.
    """
    if shown is Shown.EVERYTHING:
        places = places_of(resid)
        for binning in binnings:
            yield binning.draw(places)
    elif shown is Shown.MEAN_AND_SPREAD:
        offset = resid.mean(axis=1, keepdims=True)
        level = unit_scale(centred((resid - offset).clip(-_HUBER_LIMIT, _HUBER_LIMIT)))
        size = centred(np.abs(level))
        size = unit_scale(size - level * (size * level).mean(axis=1, keepdims=True))
        both = np.concatenate([level + offset, size])
        for binning in binnings:
            yield binning.draw_moments(*np.split(binning.sums(both) * binning.bin_scale, 2, axis=1))
    else:
        resid = winsorised(resid)
        squares = resid * resid
        # Half of one more large residual in every bin: with rare events or a long tail, a bin that
        # happens to hold none would otherwise look far too sure of its mean.
        large = np.einsum("ij,ij->i", squares, squares) / (2 * squares.sum(axis=1) + _TINY)
        both = np.concatenate([resid, squares])
        for binning in binnings:
            sums, own = np.split(binning.sums(both), 2, axis=1)
            variance = (own + kernel_smoothed(own, binning.totals)) / 2 + thinning * large[:, None]
            yield binning.draw_moments(sums / np.sqrt(variance + _TINY))


def draw_events(
    resid: Floats, binnings: Iterable[Binning], chance: Floats, thinning: float = 1.0
) -> Iterator[Floats]:
    """Rasters of 0/1 outcomes less their `chance`, which fixes their variance as well.

    A residual of exactly 0 is a tie, as of an outcome with its predicted quantile. Ties count on
    whichever side fits their bin best.
    """
    variance = chance * (1 - chance)
    large = float(variance @ (1 - 3 * variance)) / (2 * float(variance.sum()) + _TINY)
    tied = resid == 0
    for binning in binnings:
        sums = binning.sums(resid)
        if tied.any():
            sums -= sums.clip(binning.sums(tied * (chance - 1)), binning.sums(tied * chance))
        noise = binning.sums(variance[None]) + thinning * large
        yield binning.draw_moments(sums / np.sqrt(noise + _TINY))
