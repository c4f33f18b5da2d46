"""The simplest curve through a view's bins that the data supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pytest_autovi.arrays import Floats, chi2_evidence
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


def trends_of(profiles: Sequence[Profile], degree: int | None = None) -> list[Trend | None]:
    """Of the given degree, or else the best supported. None where there is only one bin."""
    is_filled = np.array([profile.rows for profile in profiles]) > 0
    in_order, filled = is_filled.copy(), is_filled.sum(axis=1)
    for k, profile in enumerate(profiles):
        in_order[k] &= profile.ordered
        in_order[k, 0] &= profile.apart is None
    weight = is_filled * np.array([profile.variances for profile in profiles]) ** -0.5
    means = np.array([profile.means for profile in profiles])
    z = (
        means - (means * weight**2).sum(1, keepdims=True) / (weight**2).sum(1, keepdims=True)
    ) * weight
    peaks, tops = np.abs(z).argmax(axis=1), (in_order.sum(axis=1) - 1).clip(0, _DEGREES[-1])

    first, last = in_order.argmax(axis=1), BINS - 1 - in_order[:, ::-1].argmax(axis=1)
    chebyshev = np.array([*map(_chebyshev, first.tolist(), last.tolist())])
    chebyshev[..., 1:] *= in_order[..., None]
    bases = np.linalg.qr(chebyshev * weight[..., None])[0]
    parts = np.einsum("vb,vbd->vd", z, bases)
    explained, squares = np.cumsum(parts**2, axis=1), z * z

    # The shapes are each degree; then every bin by itself; then one bin.
    chi2 = np.column_stack([explained[:, _DEGREES], squares.sum(axis=1), squares.max(axis=1)])
    df = np.tile(np.array([*_DEGREES, 0, 1]), (len(z), 1))
    df[:, -2] = (filled - 1).clip(1)
    is_tried = np.ones(df.shape, bool)
    is_tried[:, :-2] = df[:, :-2] <= tops[:, None]
    if degree is not None:
        only = np.minimum(degree, is_tried[:, :-2].sum(axis=1, keepdims=True)) - 1
        is_tried &= (only < 0) | (np.arange(df.shape[1]) == only)
    evidence = chi2_evidence(chi2, df) - _COST_PER_STEP * (is_tried.cumsum(axis=1) - 1)
    evidence[:, -1] -= np.log(filled)
    evidence[~is_tried] = -np.inf

    def trend(k: int, shape: int) -> Trend:
        peak, top, own_df = int(peaks[k]), int(tops[k]), int(df[k, shape])
        is_one_bin = shape == len(_DEGREES) + 1
        fitted = z[k] * (np.arange(BINS) == peak) if is_one_bin else z[k]
        if shape < len(_DEGREES):
            fitted = bases[k, :, : own_df + 1] @ parts[k, : own_df + 1]
        curve = np.divide(fitted, weight[k], np.zeros(BINS), where=is_filled[k])
        gist = int(explained[k, : top + 1].searchsorted(_GIST * chi2[k, shape]))
        gist = max(gist, 1) if gist <= top and not is_one_bin else 0
        return Trend(profiles[k], curve, float(evidence[k, shape]), own_df, gist, peak)

    best = enumerate(evidence.argmax(axis=1).tolist())
    return [trend(k, shape) if filled[k] > 1 else None for k, shape in best]


@cache
def _chebyshev(first: int, last: int) -> Floats:
    """(BINS, degrees): the polynomials, stretched from one bin to another."""
    place = (np.arange(BINS) - first) * (2 / max(last - first, 1)) - 1
    return np.asarray(np.cos(np.outer(np.arccos(place.clip(-1, 1)), np.arange(_DEGREES[-1] + 1))))


def profiles_of(views: Sequence[View], values: Floats, *, pooled: bool = False) -> list[Profile]:
    """The noise in a bin is taken from its neighbourhood or, if `pooled`, from all rows."""
    totals, squares = np.array([view.totals for view in views]), values * values
    rows, sums = np.maximum(totals, 1), np.array([view.sums(values) for view in views])
    if pooled:
        noise = values.var() + 1e-12 * squares.mean() + 1e-200
    else:
        within = (np.array([view.sums(squares) for view in views]) - sums**2 / rows).clip(0)
        df = rows - 1
        all_df = df.sum(axis=1, keepdims=True)
        overall = np.where(
            all_df > 8, within.sum(axis=1, keepdims=True) / all_df.clip(1), squares.mean()
        )
        local = (kernel_smoothed(within, totals) + 2 * overall) / (kernel_smoothed(df, totals) + 2)
        # A quarter of one more large residual, for bins that happen to hold none.
        noise = local + squares @ squares / (4 * squares.sum() + 1e-200) / rows + 1e-200
    return [
        Profile(view.totals, means, variances, not view.is_factor, 0 if view.has_missing else None)
        for view, means, variances in zip(views, sums / rows, noise / rows, strict=True)
    ]


def leading_trends(
    views: Sequence[View], values: Floats, *, pooled: bool = False
) -> list[tuple[int, Trend]]:
    """Each view's place and its trend, the clearest first."""
    trends = enumerate(trends_of(profiles_of(views, values, pooled=pooled)))
    found = [(k, trend) for k, trend in trends if trend]
    return sorted(
        found, key=lambda t: -t[1].evidence * (VAGUE if views[t[0]].name == FITTED else 1)
    )
