"""The plot data of a comparison: the baseline's bins, and only real rows of today."""

from collections.abc import Sequence

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.comparison.findings import Judge
from pytest_autovi.comparison.today import Today
from pytest_autovi.detectors.plots import Plots
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.patterns import DISPERSION, HETEROSKEDASTICITY
from pytest_autovi.result import POINTS, Sketch

_EXTREMES = 25
_PICTURES = 3


def sketch_of(
    today: Today,
    judge: Judge,
    plots: Plots,
    shifts: Floats,
    shown: int,
    reported: Sequence[Symptom],
    vss_model: str | None,
) -> Sketch:
    """`shifts` (plots, BINS) are the shown view's, real and null."""
    bins = judge.bins
    names = [view.name for view in bins.views]
    by_loss = judge.worst[0] if judge.worst else shown

    def picture(symptom: Symptom) -> Fact:
        if symptom.pattern in (DISPERSION, HETEROSKEDASTICITY):
            return _segments(
                judge,
                by_loss if symptom.pattern == HETEROSKEDASTICITY or not bins.judged[0].any() else 0,
            )
        return _bands(today, judge, names.index(symptom.view) if symptom.view in names else shown)

    filled = np.flatnonzero(bins.rows[shown])
    return Sketch(
        plot=_bands(today, judge, shown),
        pictures=tuple(map(picture, reported[:_PICTURES])) or (_segments(judge, by_loss),),
        x=filled * 1.0,
        lineup=shifts[:, filled].clip(-6e4, 6e4).astype(np.float16),
        raster=plots.real_rasters[shown].copy(),
        totals=bins.rows[shown],
        features=plots.features(shown),
        vss_model=vss_model,
    )


def _segments(judge: Judge, view: int) -> Fact:
    """The metric in each bin, then and now."""
    bins = judge.bins
    filled = np.flatnonzero(bins.old.rows[view] + bins.new.rows[view])

    def metric(losses: dict[str, Floats], rows: Floats) -> Floats:
        return np.where(
            rows[view] > 0, judge.unit * losses[bins.loss][view] ** judge.to_metric, np.nan
        )[filled]

    worst = judge.worst[1] if judge.worst and judge.worst[0] == view else (1, 0)
    return Fact(
        "segments",
        name=bins.views[view].name,
        metric=judge.overall.metric,
        regions=[bins.region(view, (place, place)) for place in filled.tolist()],
        old=metric(bins.old.losses, bins.old.rows),
        new=metric(bins.new.whole_losses, bins.new.rows),
        marked=(filled >= worst[0]) & (filled <= worst[1]),
    )


def _bands(today: Today, judge: Judge, view: int) -> Fact:
    """Each bin's mean error and spread, with today's rows in their bins."""
    bins, stored = judge.bins, judge.bins.views[view]
    places, old = stored.axis.places, bins.old
    x = errors = np.empty(0)
    if (rows := today.first) and stored.name in rows.columns:
        errors, complete = rows.y - rows.mu, np.flatnonzero(rows.complete)
        if len(complete) > POINTS:
            far = complete[np.argpartition(np.abs(errors[complete]), -_EXTREMES)[-_EXTREMES:]]
            complete = np.union1d(complete[:: -(-len(complete) // POINTS)], far)
        x, errors = (
            stored.axis.positions(rows.columns[stored.name].take(complete)),
            errors[complete],
        )

    def by_bin(values: Floats, rows: Floats) -> Floats:
        return np.where(rows[view] > 0, values[view], np.nan)[places]

    return Fact(
        "bands",
        name=stored.name,
        bounds=stored.axis.bounds,
        levels=stored.axis.levels,
        n=today.tally.complete,
        x=x,
        y=errors,
        old_means=by_bin(old.bias, old.rows),
        old_sds=by_bin(np.sqrt((old.losses[SQUARED] - old.bias**2).clip(0)), old.rows),
        new_means=by_bin(bins.new.whole_bias, bins.new.rows),
    )
