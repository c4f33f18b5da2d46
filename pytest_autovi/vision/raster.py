"""The picture that the network sees: a residual plot minus a good plot.

A raster has shape (BINS, CHANNELS). The first ROWS channels are the plot itself: in each cell, the
count's distance from the count that normal noise gives, in standard errors. The other channels are
named below. The model card describes the same layout for users.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.views.bins import BINS, indicator

ROWS = 32
MEAN = ROWS  # each bin's mean, in standard errors
SPREAD = ROWS + 1  # each bin's spread, in standard errors
MARGIN = ROWS + 2  # the histogram of all residuals; runs over rows, of which there are as many
TOTAL = ROWS + 3  # log of each bin's count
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

_TOP = float(ROW_CENTRES[-1])
_CELLS = BINS * CHANNELS
_SHARES = np.r_[ROW_SHARES, np.zeros(CHANNELS - ROWS)].astype(np.float32)
_MOMENTS = np.zeros((CHANNELS, 2), np.float32)
_MOMENTS[:ROWS] = np.c_[ROW_CENTRES, (ROW_CENTRES**2 - 1) / math.sqrt(2)]
_EVERY_BIN = np.ones(BINS, np.float32)


def rows_of(z: Floats) -> Ints:
    """The raster row of each standardised residual."""
    inside = z.clip(-_TOP, _TOP).astype(np.float32, copy=False)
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
    """Residuals (plots, n) as positions in a stack of rasters, short of their bin."""
    places = rows_of(z)
    places += np.arange(0, len(z) * _CELLS, _CELLS)[:, None]
    return places


class Binning:
    """The x axes of some views of the same rows, with all that every plot on them shares.

    `totals` (views, BINS) counts the rows in each bin. `bins` (views, rows) says where each row
    falls, and can be left out by a caller that brings its own counts or moments. Every method gives
    rasters of shape (views, plots, BINS, CHANNELS).
    """

    def __init__(self, totals: Floats, bins: Ints | None = None) -> None:
        self.totals = totals[:, None].astype(np.float32)  # (views, 1, BINS), to go with plots
        self._bins = np.empty((len(totals), 0), np.uint8) if bins is None else bins
        self.n = max(float(totals[0].sum()), 1.0)
        self.floor = _FLOOR * max(1.0, self.n / REFERENCE_ROWS)
        self.bin_scale = (self.totals + self.floor) ** -0.5
        self._blank = np.zeros((len(totals), 1, BINS, CHANNELS), np.float32)
        self._blank[..., TOTAL] = np.log1p(self.totals * (_FLOOR / self.floor)) / 2
        self._blank[..., SIZE : DAMPING + 1] = math.log(min(self.n, REFERENCE_ROWS)) - 5, 1

    @classmethod
    def of(cls, bins: Ints) -> "Binning":
        """Of one view."""
        return cls(np.bincount(bins, minlength=BINS)[None], bins[None])

    def draw(self, places: Ints) -> Floats:
        """From the residuals behind `places_of`."""
        rasters = np.empty((len(self.totals), len(places) * _CELLS), np.float32)
        for raster, offsets in zip(rasters, self._offsets, strict=True):
            raster[:] = np.bincount((places + offsets).ravel(), minlength=len(raster))
        return self._subtract_good_plot(rasters.reshape(-1, len(places), BINS, CHANNELS))

    def draw_counts(self, counts: Floats) -> Floats:
        """From count tables (views, plots, BINS, ROWS)."""
        rasters = np.zeros((*counts.shape[:-1], CHANNELS), np.float32)
        rasters[..., :ROWS] = counts
        return self._subtract_good_plot(rasters)

    def draw_moments(self, mean: Floats, spread: Floats | None = None) -> Floats:
        """From each bin's mean, and perhaps its spread: (views, plots, BINS), in standard errors.

        The network was trained on these too, and scores only what they show.
        """
        rasters = np.repeat(self._blank, mean.shape[1], axis=1)
        rasters[..., MEAN] = mean
        if spread is not None:
            rasters[..., SPREAD] = spread
            rasters[..., HAS_SPREAD] = 1
        return _damp(rasters)

    def sums(self, values: Floats) -> Floats:
        """`values` (plots, rows) summed within bins, to (views, plots, BINS)."""
        sums = self._indicator @ values.T
        return np.asarray(sums.reshape(-1, BINS, len(values)).transpose(0, 2, 1))

    @cached_property
    def _indicator(self) -> Any:
        starts = np.arange(0, len(self._bins) * BINS, BINS, dtype=np.int32)[:, None]
        return indicator(self._bins + starts, len(self._bins) * BINS)

    @cached_property
    def _offsets(self) -> Ints:
        return self._bins.astype(np.intp) * CHANNELS

    @cached_property
    def _good_plot(self) -> tuple[Floats, Floats]:
        """What to subtract from counts, and what to multiply by."""
        expected = self.totals[..., None] * _SHARES
        scale = (expected + self.floor) ** -0.5
        scale[..., MEAN : SPREAD + 1] = self.bin_scale[..., None]
        scale[..., MARGIN] = (self.n * ROW_SHARES + self.floor) ** -0.5
        scale[..., TOTAL:] = 1
        expected -= self._blank
        expected[..., HAS_SPREAD:] = -1
        return expected, scale

    def _subtract_good_plot(self, rasters: Floats) -> Floats:
        expected, scale = self._good_plot
        rasters -= expected
        margin = _EVERY_BIN @ rasters[0]
        by_bin = rasters.reshape(-1, CHANNELS)
        by_bin[:, MEAN : SPREAD + 1] = by_bin @ _MOMENTS
        rasters[..., MARGIN] = margin[:, :ROWS]
        rasters *= scale
        return _damp(rasters)


def _damp(rasters: Floats) -> Floats:
    if rasters.max() > PEAK or rasters.min() < -PEAK:
        each = rasters.reshape(-1, BINS, CHANNELS)
        peak = np.abs(each).reshape(len(each), -1).max(axis=1)
        loud = np.flatnonzero(peak > PEAK)
        damping = PEAK / peak[loud]
        each[loud, :, :TOTAL] *= damping[:, None, None]
        each[loud, :, DAMPING] = damping[:, None]
    return rasters


def damped_signal(rasters: Floats) -> Floats:
    """The part of each plot's score that damping took out of its raster."""
    return np.asarray(-2 * np.log(rasters[..., 0, DAMPING]))


def counts_of(raster: Floats, binning: Binning) -> Floats:
    """The count table (BINS, ROWS) that a raster of one view was drawn from."""
    expected = binning.totals[0, 0, :, None] * ROW_SHARES
    deviation = raster[:, :ROWS] / raster[0, DAMPING]
    return np.asarray(expected + deviation * np.sqrt(expected + binning.floor))
