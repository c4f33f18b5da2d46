"""The plot data of a residual check: real rows only, and at most `POINTS` of them."""

from collections.abc import Callable, Sequence

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.checks.rates import rates_of, row_sds
from pytest_autovi.data.columns import Variable
from pytest_autovi.detectors.plots import ResidualPlots
from pytest_autovi.facts import Picture, Rates
from pytest_autovi.faults.fault import Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.findings import POINTS, PlotData
from pytest_autovi.patterns import HETEROSKEDASTICITY
from pytest_autovi.reports.figures.residuals import scatter
from pytest_autovi.views.bins import BINS, kernel_smoothed
from pytest_autovi.views.view import View
from pytest_autovi.vision.plots import Shown

_EXTREMES = 25  # the largest residuals are kept as well, as a sample would miss them
_PICTURES = 3


def plot_data_of(
    lineup_rows: LineupRows,
    plots: ResidualPlots,
    lineup: Floats,
    shown: int,
    reported: Sequence[Symptom],
    vss_model: str | None,
) -> PlotData:
    prepared, rows = lineup_rows.prepared, lineup_rows.sample.rows
    sds, scaled = row_sds(prepared, reported), lineup

    def rates(view: View) -> Rates | None:
        if sds is None:
            return None
        return rates_of(prepared, view, sds, lineup_rows.sample.rows, scaled * lineup_rows.scale)

    if len(rows) > POINTS:
        points = np.arange(POINTS) * len(rows) // POINTS
        rows, lineup = rows[points], lineup.take(points, axis=1)
    views = {view.name: view for view in prepared.views}
    plot = _scatter(lineup_rows, prepared.views[shown], rows, rates)

    def picture(symptom: Symptom) -> Picture:
        view = views.get(symptom.view or "", prepared.views[shown])
        if symptom.picture:
            return symptom.picture
        found = plot if view is prepared.views[shown] else _scatter(lineup_rows, view, rows, rates)
        if symptom.pattern == HETEROSKEDASTICITY and len(found.levels or ()) <= BINS:
            found.data["squares"] = view.sums(np.square(prepared.plotted))
        return found

    pictures = [*map(picture, reported[:_PICTURES])]
    by = prepared.arrangement
    if pictures and pictures[0].code == "correlogram" and by.time is not None and by.groups is None:
        over_time = View.of(by.time_name, Variable(by.time, None, by.is_dated))
        pictures.insert(1, _scatter(lineup_rows, over_time, rows, rates))

    return PlotData(
        plot=plot,
        pictures=tuple(pictures),
        x=plot.x[: len(rows)],
        lineup=lineup.clip(-6e4, 6e4).astype(np.float16),
        raster=plots.real_rasters[shown].copy(),
        lineup_vss=plots.first_scores(shown),
        totals=prepared.views[shown].totals,
        features=plots.features(shown),
        vss_model=vss_model,
    )


def _scatter(
    lineup_rows: LineupRows, view: View, rows: Ints, rates: Callable[[View], Rates | None]
) -> Picture:
    """Some rows as points, and all of them by bin."""
    prepared, x, totals = lineup_rows.prepared, view.variable.values, view.totals
    resid, chance = prepared.plotted, prepared.residuals.chance
    if len(rows) + len(lineup_rows.lone_rows) < prepared.fit.n:
        far = np.argpartition(np.abs(resid), -_EXTREMES)[-_EXTREMES:]
        is_drawn = np.zeros(len(resid), bool)
        is_drawn[rows] = True
        rows = np.concatenate([rows, far[~is_drawn[far]]])
    elif len(lineup_rows.lone_rows):
        rows = np.r_[rows, lineup_rows.lone_rows]
    levels = view.printable_levels()
    if levels and len(levels) > BINS:  # one bin for each of the levels that stand out most
        standing = np.abs(np.bincount(x, resid)) / np.sqrt(np.bincount(x).clip(1))
        chosen = np.sort(np.argsort(-standing)[: BINS - 1])
        places = np.full(len(levels), BINS - 1, np.uint8)
        places[chosen] = np.arange(len(chosen))
        totals = np.bincount(places[x], minlength=BINS) * (np.arange(BINS) < BINS - 1)
        view = View(view.name, view.variable, places[x], totals * 1.0)
    variances = totals * lineup_rows.scale**2
    if chance is not None:
        variances = view.sums(chance * (1 - chance))
    elif lineup_rows.shown is Shown.MEAN:
        variances = view.sums(resid * resid)
        variances = variances if levels else kernel_smoothed(variances, totals)
    return Picture(
        scatter,
        name=view.name,
        levels=levels,
        is_date=view.variable.is_date,
        unit=prepared.residuals.unit,
        scale=lineup_rows.scale,
        n=prepared.fit.n,
        x=x.take(rows),
        y=resid.take(rows),
        totals=totals,
        x_sums=view.sums(x),
        y_sums=view.sums(resid),
        variances=variances,
        rates=None if levels and len(levels) > BINS else rates(view),
    )
