"""One view of the baseline beside the same view of today, as a picture for the network.

In each bin, the picture shows how far today's errors have moved and widened, in standard errors.
A null deals the bin's pooled rows out to the two sides again. That costs the same for any number
of rows, and allows for the noise of a small baseline.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines.axes import Axis
from pytest_autovi.baselines.tally import BAND_CENTRES, Table
from pytest_autovi.fits.variables import Variable
from pytest_autovi.lineup.views import View
from pytest_autovi.vision.columns import COLUMNS, spaced
from pytest_autovi.vision.raster import Canvas

_LEVEL = BAND_CENTRES.clip(-4, 4)

# A bin's errors may sit in a band or two, as where no event came. Their variances get these
# floors, or a slight move of the inputs across a band's edge would look like a large change.
_LEAST_VARIANCE = (0.25, 0.12)


@dataclass(frozen=True, eq=False)
class Pair:
    name: str
    axis: Axis
    before: Table
    after: Table

    @cached_property
    def rows(self) -> Floats:
        """Each bin's effective number of rows: a difference is as noisy as a mean of this many."""
        n0, n1 = self.before.rows * 1.0, self.after.rows
        return np.asarray(n0 * n1 / np.maximum(n0 + n1, 1))

    @cached_property
    def columns(self) -> Ints:
        """Each bin's column in the raster."""
        bins = self.axis.size - (not self.rows[-1])
        return np.array([*spaced(bins), COLUMNS - 1][: self.axis.size], np.intp)

    @cached_property
    def view(self) -> View:
        levels = None if self.axis.bounds else self.axis.levels
        canvas = Canvas(self.placed(self.rows) + 1e-9 * (not self.rows.any()))
        return View(self.name, Variable(np.empty(0), levels), canvas, np.empty(0))

    def placed(self, values: Floats) -> Floats:
        """(..., bins) -> (..., COLUMNS)"""
        return np.asarray((values * (self.rows > 0)) @ np.eye(COLUMNS)[self.columns])

    def where(self, first: int, last: int) -> str:
        """A run of the raster's columns, in words."""
        bins = np.flatnonzero((self.columns >= first) & (self.columns <= last) & (self.rows > 0))
        return self.axis.where(self.name, int(bins[0]), int(bins[-1]))

    @cached_property
    def _scores(self) -> Floats:
        """(2, bins, bands): what a row of today adds to its bin's move, and to its widening."""
        pooled = self.before.counts + self.after.counts
        total = pooled.sum(axis=1, keepdims=True)
        shares = pooled / np.maximum(total, 1)

        def mean(values: Floats) -> Floats:
            return np.asarray((shares * values).sum(axis=1, keepdims=True))

        level = _LEVEL - mean(_LEVEL)
        size = np.minimum(np.abs(level), 3)
        size -= mean(size)
        size -= level * mean(size * level) / (mean(level**2) + 1e-12)
        split = self.rows[:, None] * total / np.maximum(total - 1, 1) + 1e-12
        return np.array(
            [
                score / np.sqrt(split * np.maximum(mean(score**2), least))
                for score, least in zip((level, size), _LEAST_VARIANCE, strict=True)
            ]
        )

    def change(self, counts: Ints) -> Floats:
        """The move and the widening (2, plots, COLUMNS) of counts (plots, bins, bands)."""
        return self.placed(np.einsum("pbr,sbr->spb", counts, self._scores))

    @cached_property
    def observed(self) -> Floats:
        return self.change(self.after.counts[None])

    def nulls(self, count: int, rng: np.random.Generator) -> Floats:
        pooled = self.before.counts + self.after.counts
        dealt = np.zeros((count, *pooled.shape))
        for b, rows in enumerate(self.after.rows):
            if self.rows[b]:
                dealt[:, b] = rng.multivariate_hypergeometric(pooled[b], rows, count)
        return self.change(dealt)

    @cached_property
    def shift(self) -> tuple[Floats, Floats]:
        """By column: the change in the mean error, and the errors' variance, unstandardised."""
        n0, n1 = self.before.rows, self.after.rows
        variance = (n0 * self.before.variance + n1 * self.after.variance) / np.maximum(n0 + n1, 1)
        return self.placed(self.after.error - self.before.error), self.placed(variance)
