"""The picture that the network sees: a residual plot minus a good plot.

A raster has shape (COLUMNS, CHANNELS). The first ROWS channels are the plot itself: in each
cell, the count's distance from the count that normal noise gives, in standard errors. The other
channels are named below. The model card describes the same layout for users.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.vision.columns import COLUMNS

ROWS = 32
MEAN = ROWS  # each column's mean, in standard errors
SPREAD = ROWS + 1  # each column's spread, in standard errors
MARGIN = ROWS + 2  # the histogram of all residuals; runs over rows, of which there are as many
TOTAL = ROWS + 3  # log of each column's count
SIZE = ROWS + 4  # log of the plot's count
DAMPING = ROWS + 5  # what the channels before TOTAL were multiplied by, to stay within PEAK
HAS_SPREAD = ROWS + 6
HAS_CELLS = ROWS + 7
CHANNELS = ROWS + 8

# Larger plots are drawn so that their noise looks like that of a plot of this many rows. So one
# network serves every size, and a null plot needs no more rows than this.
REFERENCE_ROWS = 4096

# The int8 input spans this many standard errors. A louder raster is damped to fit, and the
# score is raised to match, since divergence grows with the square of the amplitude.
PEAK = 8.0

# Added to an expected count, so that one point in an empty corner isn't infinitely surprising.
_FLOOR = 0.5

# Rows are even in asinh(z / _KNEE) out to _REACH standard deviations: fine where points are dense.
_KNEE = 1.5
_REACH = 6.0
_ROWS_PER_UNIT = ROWS / 2 / math.asinh(_REACH / _KNEE)

ROW_EDGES = _KNEE * np.sinh((np.arange(ROWS + 1) - ROWS / 2) / _ROWS_PER_UNIT)
ROW_SHARES = np.diff(ndtr(np.r_[-np.inf, ROW_EDGES[1:-1], np.inf]))
ROW_CENTRES = (ROW_EDGES[:-1] + ROW_EDGES[1:]) / 2

_CELLS = COLUMNS * CHANNELS
_MOMENTS = np.zeros((CHANNELS, 2), np.float32)
_MOMENTS[:ROWS] = np.c_[ROW_CENTRES, (ROW_CENTRES**2 - 1) / math.sqrt(2)]
_EVERY_COLUMN = np.ones(COLUMNS, np.float32)


def rows_of(z: Floats) -> Ints:
    """The raster row of each standardised residual."""
    inside = z.clip(ROW_CENTRES[0].item(), ROW_CENTRES[-1].item()).astype(np.float32, copy=False)
    # asinh by its formula, since numpy's own is ten times slower without AVX-512.
    height = inside * inside
    height += _KNEE**2
    np.sqrt(height, out=height)
    height += inside
    np.log(height, out=height)
    height *= _ROWS_PER_UNIT
    # The last term keeps a residual of zero in one row, whatever its rounding.
    height += ROWS / 2 - _ROWS_PER_UNIT * math.log(_KNEE) + 1e-3
    return height.astype(np.intp)


def places_of(z: Floats) -> Ints:
    """Residuals (plots, n) as positions in a stack of rasters, short of their column."""
    places = rows_of(z)
    places += np.arange(0, len(z) * _CELLS, _CELLS)[:, None]
    return places


class Known(NamedTuple):
    variances: Floats  # of each column's sum
    large: float  # the square of a typical large residual


class Canvas:
    """One view's x axis, with all that is the same for every plot drawn on it.

    `totals` is the number of rows in each column. `columns` says where each row falls, and can be
    left out by a caller that brings its own counts. `known` is for a model that states its own
    unequal spread.
    """

    def __init__(
        self, totals: Floats, columns: Ints | None = None, known: Known | None = None
    ) -> None:
        self.totals, self.known = totals, known
        self.columns = np.empty(0, np.uint8) if columns is None else columns
        self.n = float(totals.sum())
        self.floor = _FLOOR * max(1.0, self.n / REFERENCE_ROWS)
        self.column_scale = 1 / np.sqrt(totals + self.floor)
        self._blank = np.zeros((COLUMNS, CHANNELS), np.float32)
        self._blank[:, TOTAL] = np.log1p(totals * (_FLOOR / self.floor)) / 2
        self._blank[:, SIZE] = math.log(min(self.n, REFERENCE_ROWS)) - 5
        self._blank[:, DAMPING] = 1

    @classmethod
    def of(cls, columns: Ints) -> "Canvas":
        return cls(np.bincount(columns, minlength=COLUMNS).astype(np.float64), columns)

    @cached_property
    def _good_plot(self) -> tuple[Floats, Floats, Floats]:
        """What to subtract from counts, what to multiply by, and the margin's multiplier."""
        expected = -self._blank
        expected[:, HAS_SPREAD:] = -1
        expected[:, :ROWS] = self.totals[:, None] * ROW_SHARES
        scale = np.ones_like(expected)
        scale[:, :ROWS] = 1 / np.sqrt(expected[:, :ROWS] + self.floor)
        scale[:, MEAN] = scale[:, SPREAD] = self.column_scale
        scale[:, MARGIN] = 1 / np.sqrt(self.n * ROW_SHARES + self.floor)
        return expected, scale, self.columns.astype(np.intp) * CHANNELS

    def draw(self, places: Ints) -> Floats:
        """Rasters (plots, COLUMNS, CHANNELS) of the residuals behind `places_of`."""
        cells = places + self._good_plot[2]
        counts = np.bincount(cells.ravel(), minlength=len(places) * _CELLS)
        return self._subtract_good_plot(counts.astype(np.float32).reshape(-1, COLUMNS, CHANNELS))

    def draw_counts(self, counts: Floats) -> Floats:
        """Rasters of count tables (plots, COLUMNS, ROWS)."""
        rasters = np.zeros((len(counts), COLUMNS, CHANNELS), np.float32)
        rasters[:, :, :ROWS] = counts
        return self._subtract_good_plot(rasters)

    def draw_moments(self, mean: Floats, spread: Floats | None = None) -> Floats:
        """Rasters that show only each column's mean, and perhaps its spread.

        Both are (plots, COLUMNS), in standard errors. The network was trained on these too, and
        scores only what they show.
        """
        rasters = np.repeat(self._blank[None], len(mean), axis=0)
        rasters[:, :, MEAN] = mean
        if spread is not None:
            rasters[:, :, SPREAD] = spread
            rasters[:, :, HAS_SPREAD] = 1
        return _damp(rasters)

    def _subtract_good_plot(self, rasters: Floats) -> Floats:
        expected, scale, _ = self._good_plot
        rasters -= expected
        margin = _EVERY_COLUMN @ rasters
        rasters[:, :, MEAN : SPREAD + 1] = rasters @ _MOMENTS
        rasters[:, :, MARGIN] = margin[:, :ROWS]
        rasters *= scale
        return _damp(rasters)


def _damp(rasters: Floats) -> Floats:
    if rasters.max() > PEAK or rasters.min() < -PEAK:
        peak = np.abs(rasters).reshape(len(rasters), -1).max(axis=1)
        loud = np.flatnonzero(peak > PEAK)
        damping = PEAK / peak[loud]
        rasters[loud, :, :TOTAL] *= damping[:, None, None]
        rasters[loud, :, DAMPING] = damping[:, None]
    return rasters


def damped_signal(rasters: Floats) -> Floats:
    """The part of each plot's score that damping took out of its raster."""
    return np.asarray(-2 * np.log(rasters[:, 0, DAMPING]))


def counts_of(raster: Floats, canvas: Canvas) -> Floats:
    """The count table (COLUMNS, ROWS) that a raster was drawn from."""
    expected = canvas.totals[:, None] * ROW_SHARES
    deviation = raster[:, :ROWS] / raster[0, DAMPING]
    return np.asarray(expected + deviation * np.sqrt(expected + canvas.floor))
