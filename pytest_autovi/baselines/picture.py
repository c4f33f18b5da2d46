"""The plot data of a comparison. No rows are kept, so its points are drawn from the counts."""

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines.pair import Pair
from pytest_autovi.baselines.tally import BAND_CENTRES, BAND_EDGES, BANDS, Table
from pytest_autovi.fits.variables import Variable
from pytest_autovi.lineup.contest import LINEUP
from pytest_autovi.lineup.sketch import POINTS, Sketch


def sketch_of(
    pair: Pair, scale: float, raster: Floats, features: Floats, vss_model: str | None
) -> Sketch:
    rng = np.random.default_rng(0)
    axis, before, after = pair.axis, pair.before, pair.after
    left = right = np.arange(axis.size) * 1.0
    if axis.bounds:
        bounds = np.array(axis.bounds)
        gap = bounds[0] - np.ptp(bounds) / 15
        left, right = np.r_[bounds[:-1], gap], np.r_[bounds[1:], gap]

    def bins_of(table: Table) -> Ints:
        rows = table.rows
        bins = np.repeat(
            np.arange(axis.size),
            np.rint(rows * min(POINTS / max(rows.sum(), 1), 1)).astype(np.intp),
        )
        return bins[before.rows[bins] > 0]

    def x_of(bins: Ints) -> Floats:
        # Rows thin out towards the ends of the range.
        within = rng.random(len(bins))
        within = np.where(
            bins == 0, 1 - within**3, np.where(bins == axis.size - 2, within**3, within)
        )
        return np.asarray(left[bins] + (right - left)[bins] * within)

    def errors_of(table: Table, bins: Ints, plots: int) -> Floats:
        shares = table.counts / np.maximum(table.rows, 1)[:, None]
        below = shares.cumsum(axis=1) + np.arange(axis.size)[:, None]
        cell = np.searchsorted(below.ravel(), bins + rng.random((plots, len(bins)))) % BANDS
        z = BAND_EDGES[cell] + np.diff(BAND_EDGES)[cell] * rng.random(cell.shape)
        mean = shares @ BAND_CENTRES
        spread = np.sqrt(table.variance / ((shares @ BAND_CENTRES**2 - mean**2).clip(0) + 0.005))
        return np.asarray((table.error[bins] + (z - mean[bins]) * spread[bins]) / scale)

    today, then = bins_of(after), bins_of(before)
    centres = (left + right) / 2
    if axis.bounds and axis.size > 2:
        centres[[0, -2]] = (3 * right[0] + left[0]) / 4, (3 * left[-2] + right[-2]) / 4
    totals = pair.view.canvas.totals
    return Sketch(
        axis=Variable(np.empty(0), None if axis.bounds else (*axis.levels, "(other)")),
        unit="error",
        scale=scale,
        x=x_of(today),
        z=errors_of(after, today, 1)[0],
        nulls=errors_of(before, today, LINEUP - 1).clip(-1e4, 1e4).astype(np.float16),
        extremes=np.empty((2, 0)),
        baseline=np.array([x_of(then), errors_of(before, then, 1)[0]]),
        totals=totals,
        centres=pair.placed(centres),
        means=pair.placed(after.error) / scale,
        noise=pair.shift[1] / np.maximum(totals, 1e-9) / scale**2,
        expected=pair.placed(before.error) / scale,
        missing=bool(axis.bounds and pair.rows[-1]),
        raster=raster,
        features=features.astype(np.float16),
        vss_model=vss_model,
    )
