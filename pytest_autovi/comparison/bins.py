"""Each view's bins, today beside the baseline, and the detectors that read them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtr

from pytest_autovi.arrays import Floats, normal_evidence
from pytest_autovi.baselines import tally as columns
from pytest_autovi.baselines.document import View
from pytest_autovi.baselines.summary import Means
from pytest_autovi.comparison.statistics import growth, shift_variance
from pytest_autovi.comparison.today import Today
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.detectors.plots import Plots
from pytest_autovi.diagnosis.trends import Profile, Run
from pytest_autovi.facts import Gap, Region
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.views.bins import BINS
from pytest_autovi.vision.network import Network
from pytest_autovi.vision.raster import Binning

_WINDOWS = (1, 3, 7, 15)  # runs of a plot's bins in which losses are summed

# Nights have long tails, and a night's bins move together: as a t with these degrees of freedom,
# and with this correlation.
_NIGHT_DF, _NIGHT_CORRELATION = 4, 0.5

_LEAST_PAIRED_SHARE = 0.15  # of a bin's unpaired variance; a change may be larger in one bin


@dataclass(frozen=True, eq=False)
class Bins:
    """Arrays are (views, BINS), in a plot's places. A bin that either side lacks has no rows."""

    views: Sequence[View]
    old: Means
    new: Means
    predicted: Floats  # today's mean prediction
    loss: str
    counts_loss: Floats  # (views, 1): whether a view's bins hold like rows on both sides
    allowance: Floats  # (views, 1): growth in log loss that is no departure
    paired_share: float = 1.0
    by_period: bool = False

    @classmethod
    def of(cls, today: Today, chosen: list[int], loss: str, **more: object) -> "Bins":
        views = [today.stored.views[k] for k in chosen]
        sums = np.zeros((len(views), BINS, today.tally.sums["errors"].shape[-1]))
        tables = [view.errors for view in views if view.errors]
        names = list(tables[0].losses)
        stored = np.zeros((2 + 2 * len(names), len(views), BINS))
        for v, (k, view, table) in enumerate(zip(chosen, views, tables, strict=True)):
            places = view.axis.places
            sums[v, places] = today.tally.sums["errors"][k, : view.axis.size]
            lists: list[list[float]] = [
                *(table.losses[name] for name in names),
                *(table.cvs[name] for name in names),
            ]
            stored[:, v, places] = np.array([table.rows, table.bias, *lists])
        losses, cvs = (dict(zip(names, part, strict=True)) for part in np.split(stored[2:], 2))
        old = Means(stored[0], stored[1], losses, cvs, stored[1], losses)
        predicted = sums[..., columns.PREDICTION] / sums[..., columns.WEIGHT].clip(1e-300)
        return cls(views, old, Means.of_sums(sums, today.tally.layout), predicted, loss, **more)  # type: ignore[arg-type]

    @cached_property
    def rows(self) -> Floats:
        """A difference is as noisy as a mean of this many rows."""
        n0, n1 = self.old.rows, self.new.rows
        return np.asarray(n0 * n1 / (n0 + n1).clip(1))

    @cached_property
    def ordered(self) -> Floats:
        return np.array([bool(view.axis.bounds) for view in self.views])

    @cached_property
    def _between(self) -> Floats:
        return np.array([np.multiply(view.between, self.by_period) for view in self.views]).T[
            ..., None
        ]

    @cached_property
    def shift(self) -> tuple[Floats, Floats]:
        """The change in the mean error, and its variance."""
        variance = shift_variance(self.old, self.new) + self._between[0] * self.old.losses[SQUARED]
        change = _less(self.new.bias - self.old.bias, self.old.bias_step / 2)
        return change * (self.rows > 0), variance

    @cached_property
    def growth(self) -> tuple[Floats, Floats]:
        """The change in log loss, and its variance."""
        change, variance = growth(self.old, self.new, self.loss)
        change = _less(change, self.old.loss_step(self.loss) / 2)
        # Rows are paired in a bin only if it holds the same number as before.
        same = (np.abs(self.new.rows - self.old.rows) * (self.rows > 0)).max(
            axis=1, keepdims=True
        ) <= 2.5
        share = np.where(same, min(max(self.paired_share, _LEAST_PAIRED_SHARE), 1), 1)
        return change * self.judged, variance * share + self._between[1]

    @cached_property
    def judged(self) -> Floats:
        return np.asarray((self.rows > 0) * self.counts_loss)

    @cached_property
    def real(self) -> Floats:
        """Every bin's shift, and then its growth, in standard errors."""
        (shift, shift_variance), (change, variance) = self.shift, self.growth
        z = np.ravel(
            [shift / np.sqrt(shift_variance), (change - self.allowance) / np.sqrt(variance)]
        )
        if self.by_period:  # as normal scores, so that the nulls can be normal
            return np.asarray(np.copysign(ndtri(stdtr(_NIGHT_DF, -np.abs(z)).clip(1e-300)), z))
        return z

    def draw(self, noise: Noise, count: int) -> Floats:
        z = noise.normal(count, 2 * self.rows.size).reshape(count, 2, -1, BINS)
        if self.by_period:
            shared = noise.normal(count, 2)[..., None, None]
            z = math.sqrt(1 - _NIGHT_CORRELATION) * z + math.sqrt(_NIGHT_CORRELATION) * shared
        return np.asarray(z.reshape(count, -1), np.float32)

    def worsening(self, plots: Floats) -> tuple[Floats, Floats]:
        """Shifts and growths (plots, views, BINS), less any shift towards zero."""
        shifts, growths = plots.reshape(len(plots), 2, -1, BINS).transpose(1, 0, 2, 3)
        before = self.old.bias / np.sqrt(self.shift[1])
        return shifts * (np.abs(before + shifts) > np.abs(before)) * (
            self.rows > 0
        ), growths * self.judged

    def offset_evidence(self) -> float:
        """That the mean error has moved, beside the baseline's at the same predictions."""
        (shift, variance), rows = self.shift, self.new.rows[0] * (self.rows[0] > 0)
        z = abs(rows @ shift[0]) / math.sqrt(rows**2 @ variance[0] + 1e-280)
        return max(float(normal_evidence(z)) - math.log(2), 0)

    def profile(self, view: int) -> Profile:
        shift, variance = self.shift
        return Profile(
            self.rows[view], shift[view], variance[view], bool(self.ordered[view]), BINS - 1
        )

    def region(self, view: int, run: Run) -> Region:
        stored = self.views[view]
        inside = np.flatnonzero((stored.axis.places >= run[0]) & (stored.axis.places <= run[1]))
        return stored.axis.region(stored.name, int(inside[0]), int(inside[-1]))

    def mean(self, view: int, run: Run, values: Floats, rows: Floats) -> float:
        inside = slice(run[0], run[1] + 1)
        weights = rows[view, inside]
        return float(values[view, inside] @ weights / max(weights.sum(), 1e-300))

    def gap(self, view: int, run: Run, sign: int = 1) -> Gap:
        now = self.mean(view, run, self.new.whole_bias, self.new.rows)
        return Gap(
            self.region(view, run),
            now,
            self.mean(view, run, self.old.bias, self.old.rows),
            "change",
        )

    def losses_in(self, view: int, run: Run, loss: str) -> tuple[float, float]:
        """The baseline's mean loss and today's."""
        old = self.mean(view, run, self.old.losses[loss], self.old.rows)
        return old, self.mean(view, run, self.new.whole_losses[loss], self.new.rows)


class ShiftPlots(Plots):
    """The network reads each view's shifts as a plot of means."""

    def __init__(self, bins: Bins, network: Network, weight: float) -> None:
        super().__init__(len(bins.views), network, weight)
        self._bins, self._binning = bins, Binning(bins.rows)

    def rasters(self, plots: Floats) -> Iterator[Floats]:
        yield self._binning.draw_moments(self._bins.worsening(plots)[0].transpose(1, 0, 2))


class WorstSegment(Detector):
    """The largest growth of the loss, in any level or any run of bins."""

    def __init__(self, bins: Bins, weight: float) -> None:
        self.weights, self._bins = (weight,), bins
        self._precision = bins.judged / np.sqrt(bins.growth[1])
        self.log_searched = math.log(2 * max(bins.judged.sum(), 1))

    def score(self, plots: Floats) -> Floats:
        sums = _running(self._bins.worsening(plots)[1] * self._precision)
        weights, best = _running(self._precision**2), np.zeros(len(plots))
        totals = _running(self._precision)
        for width in _WINDOWS:
            variance = weights[:, width:] - weights[:, :-width] + 1e-9
            if self._bins.by_period:
                together = np.square(totals[:, width:] - totals[:, :-width])
                variance += _NIGHT_CORRELATION * (together - variance)
            z = (sums[..., width:] - sums[..., :-width]) / np.sqrt(variance)
            z = z if width == 1 else z * self._bins.ordered[:, None]
            best = np.maximum(best, z.max(axis=(1, 2)))
        return np.asarray(np.maximum(normal_evidence(best) - self.log_searched, -2)[None])


def _running(values: Floats) -> Floats:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


def _less(change: Floats, rounding: Floats) -> Floats:
    """A change, less what the rounding of the baseline's figure could account for."""
    return np.asarray(change - change.clip(-rounding, rounding))
