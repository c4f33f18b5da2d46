"""The simplest curve through a view's columns that the data supports."""

import math
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, Mask
from pytest_autovi.lineup.views import View
from pytest_autovi.vision.columns import COLUMNS

_DEGREES = (1, 2, 3, 4, 6, 9, 13, 18)
_COST_PER_STEP = 0.5  # of surprise, for each step to a more flexible curve
_GIST = 0.75  # a curve is described by the lowest degree that holds this share of it

# Described sizes leave out this share of rows at each end, where a smooth is least sure.
_FRINGE = 0.01
_FULL = 3  # and columns with fewer rows than this


def surprise(chi2: float, df: float) -> float:
    """About -log of a chi-square's p-value, by Chernoff's bound, which never underflows."""
    return (chi2 - df - df * math.log(chi2 / df)) / 2 if chi2 > df else 0.0


@dataclass(frozen=True)
class Trend:
    view: View
    smoother: Floats  # (COLUMNS, COLUMNS): column means -> the curve through them
    curve: Floats
    surprise: float
    chi2: float
    reliable: float  # the share of the curve's square that isn't noise
    degree: int  # of its gist; 0 where it is a matter of single columns or levels
    peak: int  # the column that stands out most

    @property
    def core(self) -> Mask:
        """The columns that hold all but the outermost rows."""
        totals = self.view.canvas.totals
        share = np.cumsum(totals) / totals.sum()
        inner = (share > _FRINGE) & (share - totals / totals.sum() < 1 - _FRINGE)
        full = totals >= min(_FULL, np.median(totals[totals > 0]))
        return np.asarray(totals > 0 if self.view.is_factor else inner & full)

    def at_rows(self) -> Floats:
        """The curve at each row's own x."""
        view = self.view
        filled = view.canvas.totals > 0
        if view.is_factor or view.has_missing or filled.sum() < 3 or self.degree == 0:
            return np.asarray(self.curve[view.canvas.columns])
        x, y = view.centres[filled], self.curve[filled]
        # One more step at each end, so that the outermost rows aren't left behind.
        x, y = (np.r_[2 * v[0] - v[1], v, 2 * v[-1] - v[-2]] for v in (x, y))
        return np.asarray(np.interp(view.x, x, y))


def best_trend(
    views: list[View], sums: list[Floats], variances: list[Floats], favour: Floats
) -> Trend | None:
    """The most surprising trend in column `sums` that have these `variances`, over all views."""
    found = [
        (trend.surprise * weight, trend)
        for view, total, variance, weight in zip(views, sums, variances, favour, strict=True)
        if view.varies and (trend := _trend(view, total, variance))
    ]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _trend(view: View, sums: Floats, variance: Floats) -> Trend:
    filled = np.flatnonzero(view.canvas.totals)
    totals, k = view.canvas.totals[filled], len(filled)
    weight = totals / np.sqrt(variance[filled])
    means = sums[filled] / totals
    z = (means - np.average(means, weights=weight**2)) * weight

    top = 0 if view.is_factor else min(k - 1, _DEGREES[-1])
    angle = np.arccos((filled - filled[0]) * (2 / (filled[-1] - filled[0])) - 1)
    basis = np.linalg.qr(np.cos(np.outer(angle, np.arange(top + 1))) * weight[:, None])[0]
    explained = np.cumsum((z @ basis) ** 2)
    peak = int(np.abs(z).argmax())

    # (chi-square, degrees of freedom, basis, cost)
    shapes = [(explained[d], d, basis[:, : d + 1]) for d in _DEGREES if d <= top]
    shapes.append((z @ z, k - 1, np.eye(k)))
    scores = [surprise(c, df) - _COST_PER_STEP * i for i, (c, df, _) in enumerate(shapes)]
    shapes.append((z[peak] ** 2, 1, np.eye(k)[:, [peak]]))
    scores.append(surprise(z[peak] ** 2, 1) - math.log(k) - _COST_PER_STEP * len(shapes))
    chi2, df, chosen = shapes[int(np.argmax(scores))]

    smoother = np.zeros((COLUMNS, COLUMNS))
    smoother[np.ix_(filled, filled)] = (chosen @ chosen.T) * weight / weight[:, None]
    gist = int(np.searchsorted(explained, _GIST * chi2))
    return Trend(
        view,
        smoother,
        smoother[:, filled] @ means,
        max(max(scores), 0.0),
        float(chi2),
        max(1 - df / max(chi2, 1e-9), 0.0),
        gist if gist <= top and chosen.shape[1] > 1 else 0,
        int(filled[peak]),
    )
