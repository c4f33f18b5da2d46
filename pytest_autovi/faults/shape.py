"""Errors that aren't normal: skewed, heavy-tailed, two-humped, or piled on one value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from pytest_autovi.arrays import Floats, centred, chi2_evidence, rms, unit_scale, winsorised
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults import transforms
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.fits.errors import is_amount
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.nulls.resampling import smooth_spread
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import DISPERSION, NON_NORMALITY
from pytest_autovi.reports.figures.colours import NULL, REAL
from pytest_autovi.reports.figures.style import legend, remark, style
from pytest_autovi.vision.plots import Shown
from pytest_autovi.vision.raster import ROW_SHARES, ROWS, rows_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Geary's ratio of mean |z| to its root mean square, for normal noise; and its SD times root n.
_GEARY, _GEARY_SD = math.sqrt(2 / math.pi), 0.2123

# What smoothing leaves of an unequal spread looks like heavy tails. So tails may be this much
# heavier on Geary's ratio, as of a t with 6 df, before they count; and more, the fewer the rows.
_TAIL_SLACK = 0.06

_PILED_SHARE = 0.2  # of outcomes at one end of their range
_QQ_POINTS = 300
_ROBUST = Fact("robust_inference", "cov_type='HC3', whose standard errors don't rest on normality")


class SkewAndTails(Detector):
    """Of residuals whose unequal spread has been divided out."""

    name = "the test of skew and tails"
    weights = (0.025,)  # that spread is only estimated, so a faint shape may be its trace

    def score(self, plots: Floats) -> Floats:
        skew, tails = skew_and_tails(plots, _TAIL_SLACK + 4 / plots.shape[1])
        return np.asarray(chi2_evidence(skew**2 + tails**2, 2)[None])


def skew_and_tails(plots: Floats, slack: float = 0.0) -> tuple[Floats, Floats]:
    """Two z statistics for each plot: positive for a long right tail, and for heavy tails."""
    z = unit_scale(centred(plots))
    clipped = z.clip(-3, 3)
    odd = clipped * (clipped * clipped - 2.9)
    skew = odd.sum(axis=-1) / np.sqrt(np.square(odd).sum(axis=-1) + 1)
    heavy = _GEARY - np.abs(z).mean(axis=-1)
    heavy = heavy - np.clip(heavy, 0, slack)
    return skew, heavy * math.sqrt(z.shape[-1]) / _GEARY_SD


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Lineup]:
    """The network sees the shape, unless its plots show only their means."""
    prepared = lineup.prepared
    if lineup.shown is Shown.MEAN and NON_NORMALITY not in prepared.residuals.allowed:
        even = (lineup.z / smooth_spread(lineup.z, prepared.views))[lineup.sample.rows]
        yield Lineup(even, partial(lineup.noise.normal, size=len(even)), [SkewAndTails()])


def explain(left: Leftover) -> Explanation | None:
    if NON_NORMALITY in left.allowed:
        return None
    prepared, n = left.prepared, len(left.rows)

    def taken_out(divergence: float, effect: Fact, remedy: Fact) -> Leftover:
        symptom = Symptom(NON_NORMALITY, divergence, effect, remedy, picture=_picture(prepared))
        return left.after(symptom, {NON_NORMALITY, DISPERSION})

    if piled := _piled(prepared):  # a plain fact, which no other fault explains
        return Explanation(n, math.inf, partial(taken_out, n * piled[0].share, *piled))
    z = unit_scale(centred(winsorised(centred(left.values))))  # a few rows are no shape
    skew, tails = skew_and_tails(z)
    counts = np.bincount(rows_of(z), minlength=ROWS) + 1e-9
    deviance = 2 * float(counts @ np.log(counts / (n * ROW_SHARES)))
    evidence = max(chi2_evidence(skew**2 + tails**2, 2), chi2_evidence(deviance, ROWS - 3)) - 1
    divergence = max((deviance - ROWS) / 2, float(evidence))

    def measured() -> Leftover:
        effect = _described(prepared.plotted[prepared.kept])
        return taken_out(divergence, effect, _remedy(left, effect))

    return Explanation(float(evidence), divergence - math.log(n), measured)


def _piled(prepared: PreparedFit) -> tuple[Fact, Fact] | None:
    """An outcome that is often at one end of its range isn't normal about any mean."""
    y = prepared.fit.y
    if y is None or prepared.residuals.errors is not None:
        return None
    share, end = max((float(np.mean(y == end)), float(end)) for end in (y.max(), y.min()))
    if share < _PILED_SHARE:
        return None
    values, sizes = np.unique(y, return_counts=True)
    if len(values) > 2 and share * len(y) < 1.5 * sizes[1 if end == values[0] else -2]:
        return None
    if len(values) == 2:
        remedy = Fact("logit", "a logistic regression")
    elif end != 0 or not is_amount(values):
        remedy = _ROBUST
    elif (values == np.rint(values)).all():
        remedy = Fact("count_model", "a negative binomial, zero-inflated or hurdle model")
    else:
        remedy = Fact("tweedie_model", "a Tweedie GLM, which has zeros of its own")
    text = "{share:%} of outcomes are exactly {value:n}, which normal errors can't give"
    return Fact("piled", text, share=share, value=end), remedy


def _described(resid: Floats) -> Fact:
    """The first description that is true of these residuals."""
    skew, tails = skew_and_tails(resid)
    low, lower, median, upper, high = np.quantile(resid, [0.025, 0.25, 0.5, 0.75, 0.975]).tolist()
    above, below = high - median, median - low
    ratio = max(above, below) / (min(above, below) + 1e-200)
    if (above > below) == (skew > 0) and ratio > (1.25 if abs(skew) > abs(tails) / 2 else 2):
        text = (
            "residuals are skewed to the {way}: the outer 2.5% start {above:2} above the median, "
            "and {below:2} below it"
        )
        return Fact("skew", text, way="right" if skew > 0 else "left", above=above, below=below)
    reach = ndtri(0.995) * (upper - lower) / (2 * ndtri(0.75))
    far = float(np.mean(np.abs(resid - median) > reach))
    if tails > 0 and far > 0.015:
        text = (
            "heavy tails: {share:%} of residuals are over {reach:2} from the median, where a "
            "normal with the same quartiles has 1%"
        )
        return Fact("heavy_tails", text, share=far, reach=float(reach))
    middle = float(np.mean(np.abs(centred(resid)) < ndtri(0.75) * resid.std()))
    if middle < 0.46:
        text = "residuals are flat or two-humped: {share:%} lie where a normal has its middle 50%"
        return Fact("flat", text, share=middle)
    return Fact(
        "lumpy", "the residuals' shape isn't normal, though neither skewed nor heavy-tailed"
    )


def _remedy(left: Leftover, effect: Fact) -> Fact:
    prepared = left.prepared
    if prepared.has_family:
        or_none = ", or none if only the mean matters" if prepared.fit.held_out else ""
        return Fact("other_family", "another family" + or_none)
    if power := transforms.of_outcome(prepared, left.rows):
        return power
    if effect.code in ("flat", "lumpy"):
        return Fact("missing_category", "a category that is missing from the model")
    return _ROBUST if prepared.is_least_squares else transforms.ANY_TRANSFORM


def _picture(prepared: PreparedFit) -> Picture:
    ordered, n = np.sort(prepared.plotted), prepared.fit.n
    # Evenly along the normal axis, so that the tails keep their rows.
    edge = -ndtri(0.5 / n)
    ranks = np.searchsorted(ndtri((np.arange(n) + 0.5) / n), np.linspace(-edge, edge, _QQ_POINTS))
    ranks = np.arange(n) if n <= _QQ_POINTS else np.unique(ranks.clip(0, n - 1))
    unit = prepared.residuals.unit
    return Picture(qq, ranks=ranks, values=ordered[ranks], n=n, sd=rms(ordered), unit=unit)


def qq(ax: Axes, plot: Picture) -> None:
    style(ax, "Shape (QQ plot)", "normal quantile", plot.unit)
    shares = (plot.ranks + 0.5) / plot.n
    z = ndtri(shares)
    half = 1.96 * np.sqrt(shares * (1 - shares) / plot.n * 2 * np.pi) * np.exp(z**2 / 2)
    ax.fill_between(
        z,
        (z - half) * plot.sd,
        (z + half) * plot.sd,
        color=NULL,
        alpha=0.3,
        lw=0,
        label="normal errors, 95%",
    )
    ax.plot(z, plot.values, "o", ms=3.5, mew=0, color=REAL, label="residuals")
    legend(ax)
    if len(z) < plot.n:
        remark(ax, f"{len(z)} quantiles of {plot.n:,} rows")
