"""A wrong mean: an offset, or a level, a line or a curve in one view."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander

from pytest_autovi.arrays import Floats, Ints, chi2_evidence, rms, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.data.terms import columns_in_term, factors_of
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact
from pytest_autovi.faults import transforms
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.faults.terms import AddedTerms
from pytest_autovi.faults.trends import VAGUE, Trend, leading_trends, profiles_of, trends_of
from pytest_autovi.lineup.lineup import LINEUP
from pytest_autovi.nulls.design import Projection
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import BIAS, NON_LINEARITY
from pytest_autovi.views.bins import BINS, indicator
from pytest_autovi.views.order import even_sample
from pytest_autovi.views.view import View

MORE_TERMS = Fact("more_terms", "a squared term, an interaction, or a column that is missing")
_RECALIBRATE = Fact("recalibrate", "recalibrating or retraining the model")
_SPLINE = re.compile(r"\b(bs|cr|cc|te|ns|poly)\(|_s\d+$")
_VIEWS_TRIED, _ROWS_DESCRIBED = 2, 100_000


class ClusteredCurves(Detector):
    """Flipping the signs of a gross curve's clusters gives nulls that look as gross. A t statistic
    of the clusters' scores is free of their size, so the real plot still stands out."""

    name = "the test of a curve across clusters"
    weights = (1.0,)

    def __init__(self, views: Sequence[View], clusters: Ints, projection: Projection) -> None:
        """All three are of the plots' own rows."""
        places = [view.bins * 1.0 for view in views if not view.is_factor]
        cubics = (legvander(2 * (x - x.min()) / (np.ptp(x) or 1) - 1, 3).T[1:] for x in places)
        columns = np.vstack([np.ones(len(clusters)), *cubics])
        left = projection.residuals(columns)
        # Binning leaves a little of a column that the model already has.
        is_new = np.square(left).sum(axis=1) > 0.02 * np.square(columns).sum(axis=1)
        count = int(clusters.max()) + 1
        self._sums = [indicator(clusters, count, c.astype(np.float32)) for c in left[is_new]]

    def score(self, plots: Floats) -> Floats:
        evidence = np.zeros(len(plots))
        for sums in self._sums:
            scores = np.cbrt(sums @ plots.T, dtype=np.float64)  # or a few clusters would decide
            share = scores.mean(axis=0) ** 2 / (np.square(scores).mean(axis=0) + 1e-200)
            deviance = -len(scores) * np.log1p(-share.clip(0, 0.999))
            evidence = np.maximum(evidence, chi2_evidence(deviance, 1))
        return evidence[None]


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Detector]:
    """Among independent rows, the network is the test of the mean."""
    prepared, sample = lineup.prepared, lineup.sample
    for clusters in prepared.residuals.clusters[:1]:
        views = [view.take(sample.rows) for view in prepared.views[:LINEUP]]
        yield ClusteredCurves(views, clusters[sample.rows], sample.projection)


def explain(left: Leftover) -> Explanation | None:
    if BIAS in left.allowed:
        return None
    errors = winsorised(left.errors)
    fitted = partial(AddedTerms.of, errors=errors, projection=left.projection)
    offers = []
    is_centred = left.projection.scale is None and abs(left.errors.mean()) < 1e-9 * rms(errors)
    if not is_centred and (offset := fitted(np.ones((len(left.rows), 1)), searched=1)):
        offers.append(Explanation(offset.evidence, offset.gain, partial(_offset, left, offset)))
    for k, trend in leading_trends(left.views, errors)[:_VIEWS_TRIED]:
        if trend.evidence < left.least_evidence / 2:
            break
        for is_line, columns in _shapes(left.views[k], trend):
            searched = len(left.views) * (BINS if trend.df == 1 and not trend.degree else 1)
            if terms := fitted(columns - columns.mean(axis=0), searched=searched):
                taken_out = partial(_curve, left, terms, k, is_line)
                gain = min(terms.gain, terms.gain * (VAGUE if left.views[k].name == FITTED else 1))
                offers.append(Explanation(terms.evidence, gain, taken_out))
    return max(offers, key=lambda offer: offer.gain, default=None)


def _shapes(view: View, trend: Trend) -> Iterator[tuple[bool, Floats]]:
    """Columns to try, each with whether it is only a straight line."""
    filled = np.flatnonzero(view.totals)
    if trend.degree == 0:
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
    if trend.degree and trend.df > 1:
        filled = filled[len(apart) :]
        place = np.interp(x, view.means(x)[filled], np.linspace(-1, 1, BINS)[filled])
        waves = np.polynomial.chebyshev.chebvander(place, min(trend.df, BINS // 2))[:, 2:]
        yield False, np.column_stack([line, waves, *apart])


def _offset(left: Leftover, terms: AddedTerms) -> Leftover:
    prepared = left.prepared
    gap, (observed, predicted, _) = prepared.gap(), prepared.measured
    # An intercept makes the plain errors average zero, whatever the weighted ones do.
    if abs(gap.size) * math.sqrt(prepared.fit.n) <= (observed - predicted)[prepared.kept].std():
        return terms.taken_out(left, None)
    return terms.taken_out(left, offset_symptom(prepared, terms.divergence))


def offset_symptom(prepared: PreparedFit, divergence: float) -> Symptom:
    remedy = _RECALIBRATE if prepared.fit.held_out else Fact("add_intercept", "an intercept")
    return Symptom(BIAS, divergence, Fact("offset", "{gap:gap}", gap=prepared.gap()), remedy)


def _curve(left: Leftover, terms: AddedTerms, k: int, is_line: bool) -> Leftover:
    prepared, view = left.prepared, left.prepared.views[k]
    rows = even_sample(prepared.order[prepared.kept[prepared.order]], _ROWS_DESCRIBED)
    [profile] = profiles_of([view.take(rows)], winsorised(prepared.errors[rows]))
    [trend] = trends_of([profile], 1 if is_line and profile.apart is None else None)
    assert trend is not None
    fit = prepared.fit  # a view with a remedy of its own, as an instrument has, is no term
    has_line = not fit.held_out and view.name in {FITTED, *fit.X} - fit.remedies.keys()
    if trend.degree == 1 and has_line and not is_line and np.count_nonzero(profile.rows) > 2:
        trend = replace(trends_of([profile], 2)[0] or trend, degree=2)
    pattern, effect = _described(prepared, view, trend)
    advice = remedy(prepared, view, left.rows, curved=pattern == NON_LINEARITY)
    named = prepared.rows_of(effect, view)
    return terms.taken_out(
        left, Symptom(pattern, terms.divergence, effect, advice, view.name, rows=named)
    )


def _described(prepared: PreparedFit, view: View, trend: Trend) -> tuple[str, Fact]:
    """The pattern and its sentence. Every claim is checked against the rows."""
    profile = trend.profile
    runs = {sign: trend.extreme(sign) for sign in (1, -1)}
    high, low = (prepared.gap(view, run, sign) for sign, run in runs.items())
    if trend.degree == 0 or high.size <= low.size or runs[1] == runs[-1]:
        gap = high if trend.curve[trend.peak] > 0 else low
        if high.size * low.size > 0:  # errors that are at their highest may still be negative
            gap = max(high, low, key=lambda gap: abs(gap.size))
        by_level = not profile.ordered or trend.peak == profile.apart
        return BIAS if by_level else NON_LINEARITY, Fact("local", "{gap:gap}", gap=gap)

    def saying(code: str, what: str) -> Fact:
        return Fact(code, f"errors {what}: {{high:gap}}, and {{low:and}}", high=high, low=low)

    if trend.degree == 1:
        return BIAS, saying("slope", "rise steadily" if runs[1] > runs[-1] else "fall steadily")
    ends = profile.ends()
    for way, sign, middle in (("upward", 1, low), ("downward", -1, high)):
        is_inside = ends[0][0] < runs[-sign][0] and runs[-sign][1] < ends[1][1]
        heights = (sign * prepared.gap(view, end, sign).size for end in ends)
        if is_inside and trend.degree <= 3 and min(heights) > max(sign * middle.size, 0):
            return NON_LINEARITY, saying("bend", f"bend {way} at both ends")
    return NON_LINEARITY, saying("curve", "follow a curve")


def remedy(prepared: PreparedFit, view: View, rows: Ints, *, curved: bool) -> Fact:
    """What to try, given what the model already has."""
    fit, name = prepared.fit, view.name
    if name == FITTED:
        if fit.held_out:
            return _RECALIBRATE
        if prepared.residuals.errors is not None:
            return Fact("other_link", "another link, a squared term, or an interaction")
        return transforms.of_outcome(prepared, rows) or MORE_TERMS
    coefficients = fit.design.coefficients if fit.design else ()
    terms = [term for term in coefficients if name in columns_in_term(term)]
    if fit.held_out and name in fit.X:
        code, text = "follow_column", "a model that follows {name:name} more closely"
    elif name not in fit.X or (coefficients and not (curved or terms)):
        code, text = "add_column", "adding {name:name} to the model"
    elif view.is_factor:
        return MORE_TERMS
    elif any(_SPLINE.search(code) for term in terms for code in factors_of(term)):
        code, text = "wider_spline", "more degrees of freedom in the spline of {name:name}"
    elif any(term != name and ":" not in term and "Q(" not in term for term in terms):
        code, text = "spline", "a spline term for {name:name}"
    else:
        code, text = "square", "a squared or spline term for {name:name}"
    return Fact(code, text, name=name)
