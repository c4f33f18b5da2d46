"""The simplest curve through a view's bins that the data supports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, chi2_evidence, rms
from pytest_autovi.data.columns import FITTED
from pytest_autovi.views.bins import BINS, kernel_smoothed
from pytest_autovi.views.view import View

# A column's name tells the user more than the fitted values do, so it wins a near tie.
VAGUE = 0.85
_DEGREES = (1, 2, 4, 8, 16)
_COST_PER_STEP = 0.5  # of evidence, for each step to a more flexible curve
_GIST = 0.75  # a curve is described by the lowest degree that holds this share of it

# A region reaches as far as the curve stays within this share of its height from its extreme,
# and holds at least this share of the rows.
_REGION_DEPTH, _REGION_ROWS, _LEAST_ROWS = 0.3, 0.06, 3

Run = tuple[int, int]  # of bins: the first and the last


@dataclass(frozen=True, eq=False)
class Profile:
    """Some quantity that should be the same in every bin of a view. Arrays are (BINS,)."""

    rows: Floats
    means: Floats
    variances: Floats  # of the means
    ordered: bool
    apart: int | None = None  # a bin that is no part of the order, as that of missing values

    def ends(self) -> tuple[Run, Run]:
        filled = np.flatnonzero(self.rows)
        filled = filled[filled != self.apart]
        share = np.cumsum(self.rows[filled]) / self.rows[filled].sum()
        low, high = filled[np.searchsorted(share, [2 * _REGION_ROWS, 1 - 2 * _REGION_ROWS])]
        return (int(filled[0]), int(low)), (int(high), int(filled[-1]))


@dataclass(frozen=True, eq=False)
class Trend:
    profile: Profile
    curve: Floats
    evidence: float
    df: int
    degree: int  # of its gist; 0 where it is a matter of single bins or levels
    peak: int  # the bin that stands out most

    def extreme(self, sign: int) -> Run:
        """Where the curve is highest, or for -1 lowest."""
        profile, curve = self.profile, sign * self.curve
        filled = np.flatnonzero(profile.rows)
        if not profile.ordered or (self.degree == 0 and self.peak == profile.apart):
            about = curve[filled] - np.average(curve[filled], weights=profile.rows[filled])
            best = int(filled[(about / np.sqrt(profile.variances[filled])).argmax()])
            return best, best
        filled = filled[filled != profile.apart]
        rows, curve = profile.rows[filled], curve[filled]
        # The high and the low region never cross the average, and so never overlap.
        beyond = curve > np.average(curve, weights=rows)
        stretch = np.cumsum(~beyond)
        is_sizeable = np.bincount(stretch, rows * beyond)[stretch] * beyond >= _LEAST_ROWS
        # A curve is free to swing out to a row or two, which then say little of it.
        start = (
            np.where(is_sizeable, curve, -np.inf) if self.degree and is_sizeable.any() else curve
        )
        first = last = int(start.argmax())
        floor = curve[first] - _REGION_DEPTH * (curve[first] - curve.min())
        heights = np.r_[np.where(beyond, curve, -np.inf), -np.inf]  # the last serves both ends
        while (best := max(heights[first - 1], heights[last + 1])) > -np.inf:
            enough = rows[first : last + 1].sum() >= max(_REGION_ROWS * rows.sum(), _LEAST_ROWS)
            if best < floor and (enough or not self.degree):
                break
            first, last = (first - 1, last) if heights[first - 1] == best else (first, last + 1)
        return int(filled[first]), int(filled[last])


def trend_of(profile: Profile, degree: int | None = None) -> Trend | None:
    """Of the given degree, or else the best supported. None if there is only one bin."""
    filled = np.flatnonzero(profile.rows)
    k = len(filled)
    if k < 2:
        return None
    weight, means = profile.variances[filled] ** -0.5, profile.means[filled]
    z = (means - np.average(means, weights=weight**2)) * weight
    peak = int(np.abs(z).argmax())

    in_order = filled != profile.apart
    top = min(int(in_order.sum()) - 1, _DEGREES[-1]) if profile.ordered else 0
    place = filled[in_order]
    angle = np.arccos(((filled - place[0]) * (2 / max(np.ptp(place), 1)) - 1).clip(-1, 1))
    chebyshev = np.cos(np.outer(angle, np.arange(top + 1)))
    chebyshev[~in_order, 1:] = 0
    basis = np.linalg.qr(chebyshev * weight[:, None])[0]
    explained = np.cumsum((z @ basis) ** 2)

    # (chi-square, degrees of freedom, basis)
    shapes = [(explained[d], d, basis[:, : d + 1]) for d in _DEGREES if d <= top]
    if degree is not None and shapes:
        shapes = [shapes[min(degree, len(shapes)) - 1]]
    else:
        shapes += [(z @ z, k - 1, np.eye(k)), (z[peak] ** 2, 1, np.eye(k)[:, [peak]])]
    evidence = chi2_evidence(*np.array([shape[:2] for shape in shapes]).T)
    evidence -= _COST_PER_STEP * np.arange(len(shapes))
    evidence[-1] -= math.log(k) if shapes[-1][2].shape[1] == 1 else 0
    chi2, df, chosen = shapes[int(evidence.argmax())]

    curve = np.zeros(BINS)
    curve[filled] = chosen @ (z @ chosen) / weight
    gist = int(np.searchsorted(explained, _GIST * chi2))
    gist = max(gist, 1) if gist <= top and chosen.shape[1] > 1 else 0
    return Trend(profile, curve, float(evidence.max()), df, gist, int(filled[peak]))


def profile_of(view: View, values: Floats, *, pooled: bool = False) -> Profile:
    """The noise in a bin is taken from its neighbourhood or, if `pooled`, from all rows."""
    totals, sums = view.totals, view.sums(values)
    rows = np.maximum(totals, 1)
    noise = np.full(len(totals), values.var() + 1e-12 * rms(values) ** 2 + 1e-200)
    if not pooled:
        squares = values * values
        within, df = (view.sums(squares) - sums**2 / rows).clip(0), np.maximum(totals - 1, 0)
        overall = within.sum() / df.sum() if df.sum() > 8 else squares.mean()
        local = (kernel_smoothed(within, totals) + 2 * overall) / (kernel_smoothed(df, totals) + 2)
        # A quarter of one more large residual, for bins that happen to hold none.
        noise = local + squares @ squares / (4 * squares.sum() + 1e-200) / rows + 1e-200
    return Profile(
        totals, sums / rows, noise / rows, not view.is_factor, 0 if view.has_missing else None
    )


def leading_trends(
    views: Sequence[View], values: Floats, *, pooled: bool = False
) -> list[tuple[int, Trend]]:
    """Each view's place and its trend, the clearest first."""
    trends = (
        (k, trend_of(profile_of(view, values, pooled=pooled))) for k, view in enumerate(views)
    )
    found = [(k, trend) for k, trend in trends if trend]
    return sorted(
        found, key=lambda t: -t[1].evidence * (VAGUE if views[t[0]].name == FITTED else 1)
    )
