"""A wrong rate. Rare events carry little information a row, so their divergence is small even
where the mean is off by a large share of itself. That matters anyway."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import Floats, unit_scale, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.facts import Fact
from pytest_autovi.faults import mean
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.terms import without_scores
from pytest_autovi.faults.trends import Run
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.lineup.severity import rank, severity_past
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import BIAS, OF_THE_MEAN, WEAK
from pytest_autovi.views.bins import BINS
from pytest_autovi.views.view import View

# A run of bins counts if it holds this share of the rows or of the total, and is off by this many
# standard errors, as many runs are tried.
_SIZEABLE, _SURE = 0.08, 4.0


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Lineup]:
    """An unseen tail can excuse predictions that look too high, but never ones that look low."""
    fit, residuals = lineup.prepared.fit, lineup.prepared.residuals
    if fit.held_out and residuals.rate_margin and residuals.nulls[1:] and not residuals.clusters:
        yield lineup.score_test(unit_scale(winsorised(fit.resid)), "the test of too low a total")


def explain(left: Leftover) -> Explanation | None:
    """It is the last resort, since a curve that explains the same rows says more."""
    prepared, margin = left.prepared, left.prepared.residuals.rate_margin
    of_mean = [symptom for symptom in left.found if symptom.pattern in OF_THE_MEAN]
    if margin is None or any(symptom.severity != WEAK for symptom in of_mean):
        return None
    observed, predicted, _ = prepared.measured
    weights = prepared.kept * (1.0 if prepared.fit.weights is None else prepared.fit.weights)
    excess = weights * (observed - predicted)
    if observed.max() <= 1 and predicted.mean() > 0.5:  # the rarer side can be off by much
        predicted, excess = 1 - predicted, -excess
    expected, squares = weights * predicted.clip(0), excess * excess
    # Where events are rare and none came, the residuals alone would understate their own noise.
    per_unit = squares.sum() / (max(expected.sum(), (expected + excess).sum()) + 1e-200)
    runs = []
    for view in prepared.views:
        total = view.sums(expected)
        noise = per_unit * total
        if prepared.residuals.chance is None:
            noise = np.maximum(view.sums(squares), noise / 2)
        sure = _SURE - bool(of_mean)  # a trend that is clear in itself needs less proof of its size
        runs.append((_worst_run(view, total, view.sums(excess), noise, margin, sure), view))
    (z, run, share), view = max(runs, key=lambda pair: pair[0][0])

    def measured(left: Leftover) -> Leftover:
        severity = severity_past(share, margin)
        for known in of_mean:  # the curve or level that the run lies in
            if FITTED in (known.view, view.name) or known.view in (None, view.name):
                raised = replace(known, severity=max(known.severity, severity, key=rank))
                return replace(left, found=tuple(raised if s is known else s for s in left.found))
        if run == (0, BINS - 1):
            symptom = mean.offset_symptom(prepared, 0)
        else:
            effect = Fact("local", "{gap:gap}", gap=prepared.gap(view, run))
            remedy = mean.remedy(prepared, view, left.rows[:0], curved=False)
            symptom = Symptom(BIAS, 0, effect, remedy, view.name)
        bins = view.bins[left.rows, None]
        lacks = ((run[0] <= bins) & (bins <= run[1])) * 1.0
        return left.after(replace(symptom, severity=severity, lacks=lacks))

    return Explanation(_SURE**2, -np.inf, lambda: measured(without_scores(left))) if z else None


def _worst_run(
    view: View, expected: Floats, excess: Floats, variance: Floats, margin: float, sure: float
) -> tuple[float, Run, float]:
    """The run of bins whose total is most surely off by more than `margin` of itself.

    Arguments are sums by bin. Gives that run's z, which is 0 if there is none; the run; and the
    share by which it is off.
    """
    filled = np.flatnonzero(view.totals)
    first, last = np.triu_indices(len(filled))
    if view.is_factor:
        keep = (first == last) | (last - first == len(filled) - 1)
        first, last = first[keep], last[keep]
    sums = np.array([view.totals, expected, excess, variance])[:, filled]
    running = np.cumsum(np.c_[np.zeros(4), sums], axis=1)
    size, total, off, noise = running[:, last + 1] - running[:, first]
    z = np.abs(off) / np.sqrt(np.maximum(noise, 1e-200))
    part = np.maximum(total, total + off) / max(expected.sum(), (expected + excess).sum(), 1e-200)
    sizeable = (np.maximum(size / view.totals.sum(), part) >= _SIZEABLE) & (part >= _SIZEABLE / 5)
    # Less one standard error, since the run was picked for being far off.
    share = np.abs(off) * (1 - 1 / np.maximum(z, 1)) / np.maximum(total, 1e-100)
    z = np.where(sizeable & (z >= sure) & (share > 0.9 * margin), z, 0)
    whole = int(np.flatnonzero(first == 0)[-1])
    best = whole if z[whole] > 0.9 * z.max() else int(z.argmax())
    run = (0, BINS - 1) if best == whole else (int(filled[first[best]]), int(filled[last[best]]))
    return float(z[best]), run, max(float(share[best]), 1.01 * margin)
