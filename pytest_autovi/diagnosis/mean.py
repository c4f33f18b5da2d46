"""Rival faults of the mean: an offset, a curve or a level in one view, and an interaction.

Each is fitted to the residuals beside the model's own design, and they are ranked by BIC.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_autovi.arrays import Floats, Ints, chi2_evidence, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.detectors.interactions import Interactions
from pytest_autovi.diagnosis import remedies
from pytest_autovi.diagnosis.case import Case, profile_of
from pytest_autovi.diagnosis.trends import (
    CLEAR,
    SURE,
    VAGUE,
    Trend,
    mean_effect,
    observed_over_expected,
    trend_of,
)
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.lineup.severity import severity_past
from pytest_autovi.nulls.design import Projection, orthonormal
from pytest_autovi.patterns import BIAS, INTERACTION, NON_LINEARITY
from pytest_autovi.views.bins import BINS
from pytest_autovi.views.view import View

_VIEWS_TRIED = 3

_LINES, _POINTS_PER_LINE = 4, 6  # in the picture of an interaction


@dataclass(frozen=True, eq=False)
class Rival:
    views: tuple[int, ...]  # none for an offset, and two for an interaction
    straight: bool
    basis: Floats  # (rows, df), orthogonal to the design
    evidence: float
    divergence: float
    merit: float  # its gain in log likelihood, less BIC's penalty


def best_rival(
    errors: Floats,
    views: Sequence[View],
    projection: Projection,
    least: float,
    *,
    interactions: bool,
) -> Rival | None:
    """Views whose trend has no more evidence than `least` aren't tried."""
    errors = winsorised(errors)
    rivals = [
        _weighed(errors, projection, (k,), columns, straight, len(views))
        for k, trend in _leading_trends(errors, views, least)
        for straight, columns in _shapes(views[k], trend)
    ]
    if interactions:
        rivals.append(interaction_rival(errors, views, projection))

    def merit(rival: Rival) -> float:
        vague = views[rival.views[0]].name == FITTED and rival.merit > 0
        return rival.merit * (VAGUE if vague else 1)

    return max(filter(None, rivals), key=merit, default=None)


def interaction_rival(
    errors: Floats, views: Sequence[View], projection: Projection
) -> Rival | None:
    if not Interactions.applies(views):
        return None
    products = Interactions(views, np.array([view.bins for view in views]), projection, robust=True)
    pair = int(products.by_pair(errors[None])[0].argmax())
    columns, tried = products.products(pair), len(products.pairs)
    return _weighed(errors, projection, products.pairs[pair], columns, False, tried)


def offset_rival(errors: Floats, projection: Projection) -> Rival | None:
    return _weighed(winsorised(errors), projection, (), np.ones((len(errors), 1)), True, 1)


def _leading_trends(errors: Floats, views: Sequence[View], least: float) -> list[tuple[int, Trend]]:
    trends = [(k, t) for k, view in enumerate(views) if (t := trend_of(profile_of(view, errors)))]
    trends.sort(key=lambda pair: -pair[1].evidence)
    return [
        (k, trend)
        for k, trend in trends[:_VIEWS_TRIED]
        if trend.evidence > least and trend.evidence >= min(trends[0][1].evidence / 4 - CLEAR, 50)
    ]


def _shapes(view: View, trend: Trend) -> Iterator[tuple[bool, Floats]]:
    """Columns to try, each with whether it is only a straight line."""
    if trend.degree == 0:
        filled = np.flatnonzero(view.totals)
        yield False, (view.bins[:, None] == ([trend.peak] if trend.df == 1 else filled)) * 1.0
    if view.is_factor:
        return
    x = view.variable.values
    missing = np.isnan(x)
    x = np.where(missing, np.nanmean(x), x)
    apart = [missing] if missing.any() else []
    line = (x - x.mean()) / (x.std() or 1)
    yield True, np.column_stack([line, *apart])
    yield False, np.column_stack([line, line**2, *apart])
    if x.min() > 0 and x.max() > 3 * x.min():
        yield False, np.column_stack([line, np.log(x), *apart])
    if trend.degree and trend.df > 1:
        filled = np.flatnonzero(view.totals)[len(apart) :]
        place = np.interp(x, view.means(x)[filled], np.linspace(-1, 1, BINS)[filled])
        waves = np.polynomial.chebyshev.chebvander(place, min(trend.df, 18))[:, 2:]
        yield False, np.column_stack([line, waves, *apart])


def _weighed(
    errors: Floats,
    projection: Projection,
    views: tuple[int, ...],
    columns: Floats,
    straight: bool,
    searched: int,
) -> Rival | None:
    if projection.scale is not None:  # as the model's own columns are
        columns = columns * projection.scale[:, None]
    n, left = len(errors), projection.residuals(columns.T).T
    new = np.einsum("ij,ij->j", left, left) > 1e-7 * np.einsum("ij,ij->j", columns, columns)
    basis = orthonormal(left[:, new])
    df = basis.shape[1]
    spare = n - projection.rank - df
    if not df or spare < max(df, 2):
        return None
    curve = basis @ (errors @ basis)
    squares, height = np.square(errors - curve), float(curve @ curve) + 1e-200
    # The noise that counts is that where the curve is, so that a fan isn't taken for one.
    noise = (
        max(squares @ np.square(curve) / height, 0.7 * squares.mean()) * n / spare
        + 1e-12 * height / n
    )
    gain = spare * math.log1p(height / noise / spare) / 2
    search = math.log(searched) + (math.log(BINS) if df == 1 and not columns.all() else 0)
    evidence = float(chi2_evidence(2 * gain, df)) - search - (df > 1)
    return Rival(
        views, straight, basis, evidence, gain - df / 2, gain - df * math.log(n) / 2 - search
    )


def mean_symptom(case: Case, rival: Rival, rows: Ints) -> Symptom | None:
    """`rows` are a sample to find its shape on. None if the model's own residuals don't show it."""
    sizes = rival.evidence, rival.divergence
    if not rival.views:
        gap, (observed, predicted, _) = case.gap(), case.measured
        # An intercept makes the plain errors average zero, whatever the weighted ones do.
        if abs(gap.size) * math.sqrt(case.fit.n) <= (observed - predicted)[case.kept].std():
            return None
        return Symptom(BIAS, *sizes, Fact("offset", gap=gap), remedies.for_offset(case))
    if len(rival.views) == 2:
        first, second = sorted((case.views[k] for k in rival.views), key=lambda v: v.is_factor)
        effect, picture = _interaction(case, first, second)
        remedy = remedies.for_interaction(case, first, second)
        return Symptom(INTERACTION, *sizes, effect, remedy, first.name, picture=picture)

    view = case.views[rival.views[0]]
    profile = profile_of(view.take(rows), winsorised(case.errors[rows]))
    trend = trend_of(profile, 1 if rival.straight and profile.apart is None else None)
    if trend and trend.degree == 1 and not rival.straight and np.count_nonzero(profile.rows) > 2:
        trend = replace(trend_of(profile, 2) or trend, degree=2)
    if trend is None:
        return None
    pattern, effect = mean_effect(trend, lambda run, sign: case.gap(view, run, sign))
    remedy = remedies.for_mean(case, view, rows, curved=pattern == NON_LINEARITY)
    return Symptom(pattern, *sizes, effect, remedy, view.name, rows=case.rows_of(effect, view))


def _interaction(case: Case, along: View, by: View) -> tuple[Fact, Fact]:
    """How far errors rise from one part of a view to another, in two parts of a second view."""
    observed, predicted, measure = case.measured
    errors = observed - predicted
    lines, points = (
        _parts(by, _LINES if by.is_factor else 2),
        _parts(along, 5 if along.is_factor else 2),
    )

    def means(points: list[tuple[object, Floats]]) -> tuple[Floats, Floats]:
        cells = [[case.kept & line & point for _, point in points] for _, line in lines]
        sizes = np.array([[np.count_nonzero(cell) for cell in row] for row in cells])
        sums = np.array([[errors @ cell for cell in row] for row in cells])
        return np.divide(sums, sizes, np.full(sums.shape, np.nan), where=sizes > 0), sizes

    table, sizes = means(points)
    rises = table[:, None, :] - table[:, :, None]  # (line, from, to)
    noise = 1 / sizes.clip(1)[:, None, :] + 1 / sizes.clip(1)[:, :, None]
    z = (
        (rises[:, None] - rises)
        / np.sqrt(noise[:, None] + noise)
        * np.triu(np.ones(rises.shape[1:]))
    )
    up, down, start, end = np.unravel_index(np.nan_to_num(z).argmax(), z.shape)
    effect = Fact("vague_interaction", first=along.name, second=by.name)
    if z[up, down, start, end] > 0:
        effect = Fact(
            "interaction",
            first=along.name,
            second=by.name,
            start=points[start][0],
            end=points[end][0],
            rises=(
                (lines[up][0], float(rises[up, start, end])),
                (lines[down][0], float(rises[down, start, end])),
            ),
            measure=measure,
        )
    finer = points if along.is_factor else _parts(along, _POINTS_PER_LINE)
    picture = Fact(
        "lines",
        along=along.name,
        lines=[r for r, _ in lines],
        points=[r for r, _ in finer],
        means=means(finer)[0],
    )
    return effect, picture


def _parts(view: View, count: int) -> list[tuple[object, Floats]]:
    """Up to `count` regions with their rows: the commonest levels, or equal ranges."""
    if view.is_factor:
        common = np.sort(np.argsort(-view.totals, kind="stable")[:count])
        return [view.region(k, k) for k in common.tolist() if view.totals[k]]
    totals = view.totals * (np.arange(BINS) >= view.has_missing)
    filled = np.flatnonzero(totals)
    part = ((np.cumsum(totals) - totals / 2) * count / totals.sum()).astype(int)[filled]
    runs = [filled[part == k] for k in np.unique(part)]
    missing = [view.region(0, 0)] if len(runs) == 1 and view.has_missing else []
    return [*missing, *(view.region(int(run[0]), int(run[-1])) for run in runs)]


def with_wrong_rate(case: Case, found: list[Symptom]) -> list[Symptom]:
    """For counts, shares and amounts: a mean that is off by a large share of itself matters."""
    margin = case.residuals.rate_margin
    if margin is None:
        return found
    observed, predicted, _ = case.measured
    weights = case.kept * (1.0 if case.fit.weights is None else case.fit.weights)
    excess = weights * (observed - predicted)
    # Of a share, it is the rarer side that can be off by much.
    if observed.max() <= 1 and predicted.mean() > 0.5:
        predicted, excess = 1 - predicted, -excess
    expected, squares = weights * predicted.clip(0), excess * excess
    # Where events are rare and none came, the residuals alone would understate their own noise.
    per_unit = squares.sum() / (max(expected.sum(), (expected + excess).sum()) + 1e-200)
    of_mean = [s for s in found if s.pattern in (BIAS, NON_LINEARITY, INTERACTION)]
    lead = max(of_mean, key=lambda s: s.evidence, default=None)
    has_lead = lead is not None and lead.evidence > CLEAR / 2
    runs = []
    for view in case.views:
        total = view.sums(expected)
        noise = per_unit * total
        if case.residuals.chance is None:
            noise = np.maximum(view.sums(squares), noise / 2)
        sums = view.totals, total, view.sums(excess), noise
        # A trend that is clear in itself needs less proof that it is large.
        sure = SURE - 1 if has_lead else SURE
        if off := observed_over_expected(
            *sums, ordered=not view.is_factor, margin=margin, sure=sure
        ):
            runs.append((off, view))
    if not runs:
        return found
    (z, run, share), view = max(runs, key=lambda pair: pair[0][0])
    severity = severity_past(share, margin)
    # The run's size is the lead's only if it is in the lead's own view, or may be its echo.
    is_apart = lead and lead.view not in (None, FITTED) and view.name not in (lead.view, FITTED)
    if lead and has_lead and not (is_apart and lead.evidence < z**2 / 4):
        raised = replace(lead, at_least=severity, evidence=max(lead.evidence, z**2 / 2))
        return [raised if s is lead else s for s in found]
    if run == (0, BINS - 1):
        effect, remedy = Fact("offset", gap=case.gap()), remedies.for_offset(case)
    else:
        effect = Fact("local", gap=case.gap(view, run))
        remedy = remedies.for_mean(case, view, case.order[:0], curved=False)
    return [*found, Symptom(BIAS, z**2 / 2, z**2 / 2, effect, remedy, view.name, severity)]
