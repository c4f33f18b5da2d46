"""The simplest curve through a view's bins that the data supports, and what to say of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, chi2_evidence
from pytest_autovi.facts import Fact, Gap
from pytest_autovi.patterns import BIAS, NON_LINEARITY
from pytest_autovi.views.bins import BINS

CLEAR = 4.0  # the evidence at which a pattern stands on its own, after allowing for the search

# A column's name tells the user more than the fitted values do, so it wins a near tie.
VAGUE = 0.85
_DEGREES = (1, 2, 3, 4, 6, 9, 13, 18)
_COST_PER_STEP = 0.5  # of evidence, for each step to a more flexible curve
_GIST = 0.75  # a curve is described by the lowest degree that holds this share of it

# A region reaches as far as the curve stays within this share of its height from its extreme,
# and holds at least this share of the rows.
_REGION_DEPTH, _REGION_ROWS, _LEAST_ROWS = 0.3, 0.06, 3

# A rate is off in a run of bins if that holds this share of the rows or of the total, with a fifth
# of that in the total at least, and is off by this many standard errors, as many runs are tried.
_SIZEABLE, SURE = 0.08, 4.0

Run = tuple[int, int]  # of bins: the first and the last


@dataclass(frozen=True, eq=False)
class Profile:
    """Some quantity that should be the same in every bin of a view. Arrays are (BINS,)."""

    rows: Floats
    means: Floats
    variances: Floats  # of the means
    ordered: bool
    apart: int | None = None  # a bin that is no part of the order, as that of missing values


@dataclass(frozen=True, eq=False)
class Trend:
    profile: Profile
    curve: Floats
    evidence: float
    chi2: float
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
    return Trend(profile, curve, float(evidence.max()), float(chi2), df, gist, int(filled[peak]))


def mean_effect(trend: Trend, gap_in: Callable[[Run, int], Gap]) -> tuple[str, Fact]:
    """The pattern and the effect of a trend in errors. Every claim is checked against the gaps.

    `gap_in(run, sign)` measures a run of bins that was picked for being high or low.
    """
    profile = trend.profile
    runs = {sign: trend.extreme(sign) for sign in (1, -1)}
    high, low = (gap_in(run, sign) for sign, run in runs.items())
    by_level = not profile.ordered or trend.peak == profile.apart
    if trend.degree == 0 or high.size <= low.size or runs[1] == runs[-1]:
        gap = high if trend.curve[trend.peak] > 0 else low
        other = low if gap is high else high
        # Errors that are at their highest may still be negative, and then the lowest say more.
        gap = other if abs(other.size) > 2 * abs(gap.size) and other.size * gap.size > 0 else gap
        return BIAS if by_level else NON_LINEARITY, Fact("local", gap=gap)
    if trend.degree == 1:
        return BIAS, Fact("slope", way="rise" if runs[1] > runs[-1] else "fall", high=high, low=low)

    filled = np.flatnonzero(profile.rows)
    filled = filled[filled != profile.apart]
    share = np.cumsum(profile.rows[filled]) / profile.rows[filled].sum()
    ends = (
        (int(filled[0]), int(filled[np.searchsorted(share, 2 * _REGION_ROWS)])),
        (int(filled[np.searchsorted(share, 1 - 2 * _REGION_ROWS)]), int(filled[-1])),
    )
    for way, sign, middle in (("upward", 1, low), ("downward", -1, high)):
        inside = filled[0] < runs[-sign][0] and runs[-sign][1] < filled[-1]
        heights = (sign * gap_in(end, sign).size for end in ends)
        if inside and trend.degree <= 3 and all(h > max(sign * middle.size, 0) for h in heights):
            return NON_LINEARITY, Fact("bend", way=way, high=high, low=low)
    return NON_LINEARITY, Fact("curve", high=high, low=low)


def observed_over_expected(
    rows: Floats,
    expected: Floats,
    excess: Floats,
    variance: Floats,
    *,
    ordered: bool,
    margin: float,
    sure: float = SURE,
) -> tuple[float, Run, float] | None:
    """The run of bins whose total is most surely off by more than `margin` of itself.

    Arguments are sums by bin. Gives that run's z, the run, and the share by which it is off.
    """
    filled = np.flatnonzero(rows)
    first, last = np.triu_indices(len(filled))
    if not ordered:
        keep = (first == last) | (last - first == len(filled) - 1)
        first, last = first[keep], last[keep]
    sums = np.array([rows, expected, excess, variance])[:, filled]
    running = np.cumsum(np.c_[np.zeros(4), sums], axis=1)
    size, total, off, noise = running[:, last + 1] - running[:, first]
    z = np.abs(off) / np.sqrt(np.maximum(noise, 1e-200))
    part = np.maximum(total, total + off) / max(expected.sum(), (expected + excess).sum(), 1e-200)
    sizeable = (np.maximum(size / rows.sum(), part) >= _SIZEABLE) & (part >= _SIZEABLE / 5)
    # Less one standard error, since the run was picked for being far off.
    share = np.abs(off) * (1 - 1 / np.maximum(z, 1)) / np.maximum(total, 1e-100)
    z = np.where(sizeable & (z >= sure) & (share >= 0.9 * margin), z, 0)
    if not z.any():
        return None
    whole = int(np.flatnonzero(first == 0)[-1])
    best = whole if z[whole] > 0.9 * z.max() else int(z.argmax())
    run = (0, BINS - 1) if best == whole else (int(filled[first[best]]), int(filled[last[best]]))
    return float(z[best]), run, max(float(share[best]), 1.01 * margin)
