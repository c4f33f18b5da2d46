"""Observed beside predicted, by bin. Events and counts show little as single residuals."""

from collections.abc import Sequence

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.facts import Rates
from pytest_autovi.faults.fault import Symptom
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.fits.counts import is_whole
from pytest_autovi.patterns import OF_THE_MEAN
from pytest_autovi.views.bins import BINS, indicator
from pytest_autovi.views.view import View

_EVENTS_A_BIN, _FEWEST_BINS, _MOST_BINS = 10, 4, 12


def row_sds(prepared: PreparedFit, reported: Sequence[Symptom]) -> Floats | None:
    """What turns each residual into an error of the outcome. None if rates aren't the picture."""
    fit, residuals = prepared.fit, prepared.residuals
    if residuals.chance is not None:
        return np.ones(fit.n)
    if fit.y is None or any(symptom.pattern not in OF_THE_MEAN for symptom in reported[:1]):
        return None
    weights = np.ones(fit.n) if fit.weights is None else fit.weights
    if fit.is_censored and residuals.design:
        return residuals.design.scale
    if fit.family and fit.family.is_count and fit.errors is None:
        mu = fit.fitted.clip(1e-12)
        return np.asarray(np.sqrt(fit.family.estimated(fit.y, mu, weights).variance(mu) / weights))
    is_count = (
        not fit.family and fit.held_out and prepared.measured[2] == "rate" and is_whole(fit.y)
    )
    return weights**-0.5 if is_count else None


def rates_of(prepared: PreparedFit, view: View, sds: Floats, rows: Ints, lineup: Floats) -> Rates:
    """`lineup` holds each plot's residuals on those rows, the real one first."""
    observed, predicted, measure = prepared.measured
    if measure == "coverage":  # as in the test, an outcome that equals the quantile is no error
        observed = predicted + prepared.residuals.values
    weights = np.ones(prepared.fit.n) if prepared.fit.weights is None else prepared.fit.weights
    events = predicted.sum()
    events = (
        min(events, prepared.fit.n - events) if prepared.residuals.chance is not None else events
    )
    groups = _groups(view, int(np.clip(events / _EVENTS_A_BIN, _FEWEST_BINS, _MOST_BINS)))
    count = int(groups.max()) + 1

    def sums(values: Floats) -> Floats:
        return np.bincount(groups, view.sums(values), count)

    weight = sums(weights)
    kept = (weight > 0) & (np.bincount(groups, view.totals, count) > 0)
    weight = weight[kept]
    x, seen, said = (
        sums(weights * v)[kept] / weight for v in (view.variable.values, observed, predicted)
    )
    noise = predicted * (1 - predicted) if prepared.residuals.chance is not None else sds**2
    if prepared.residuals.chance is None and not prepared.fit.family:
        noise = (observed - predicted) ** 2
    errors = (lineup * (sds * weights)[rows]).astype(np.float64)
    errors[0] = ((observed - predicted) * weights)[rows]
    totals = indicator(groups[view.bins[rows]], count) @ np.vstack([weights[rows], errors]).T
    plots = said + (totals[kept, 1:] / totals[kept, :1].clip(1e-300)).T
    if measure == "coverage":
        seen, said, plots = 1 - seen, 1 - said, 1 - plots
    is_share = prepared.residuals.chance is not None
    return Rates(
        what="coverage" if measure == "coverage" else "rate" if is_share else "mean",
        x=x,
        observed=seen,
        predicted=said,
        sds=np.sqrt(sums(weights**2 * noise)[kept]) / weight,
        lineup=plots.clip(0, 1 if is_share else None),
    )


def _groups(view: View, count: int) -> Ints:
    """For each of the view's bins, its group: about as many rows in each."""
    if view.is_factor or np.count_nonzero(view.totals) <= count:
        return np.arange(BINS)
    middles = (view.totals.cumsum() - view.totals / 2) / view.totals.sum()
    groups = 1 + (middles * count).astype(np.intp).clip(0, count - 1)
    groups[0] *= not view.has_missing
    return np.asarray(groups)
