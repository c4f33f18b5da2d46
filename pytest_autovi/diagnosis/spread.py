"""Faults of the spread and the shape, in residuals whose mean is right."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from pytest_autovi.arrays import Floats, Ints, centred, chi2_evidence, rms, unit_scale, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.detectors.moments import skew_and_tails
from pytest_autovi.diagnosis import remedies
from pytest_autovi.diagnosis.case import Case, profile_of
from pytest_autovi.diagnosis.trends import VAGUE, Trend, trend_of
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.patterns import DISPERSION, HETEROSKEDASTICITY, NON_NORMALITY
from pytest_autovi.views.bins import kernel_smoothed
from pytest_autovi.views.view import View
from pytest_autovi.vision.raster import ROW_SHARES, ROWS, rows_of

_PILED_SHARE = 0.2  # of outcomes at one end of their range
_QQ_POINTS = 300


def spread_symptom(
    case: Case, errors: Floats, views: Sequence[View], rows: Ints, least: float
) -> tuple[Symptom, Floats] | None:
    """The view in which the spread of `errors` changes most, and each row's relative SD in it."""
    sizes = _sizes(errors)
    trends = [
        (k, t) for k, v in enumerate(views) if (t := trend_of(profile_of(v, sizes, pooled=True)))
    ]
    if not trends:
        return None
    k, trend = max(
        trends, key=lambda t: t[1].evidence * (VAGUE if views[t[0]].name == FITTED else 1)
    )
    view, evidence = views[k], trend.evidence - math.log(len(views))
    if evidence <= least:
        return None
    # A fitted spread can dip towards zero at an end, where the data's own doesn't.
    local = (kernel_smoothed(view.sums(sizes), view.totals) + 1) / (view.totals + 1)
    ratio = np.maximum(1 + trend.curve, local / 2)[view.bins]
    divergence = len(errors) * (math.log(rms(ratio)) - float(np.log(ratio).mean()))
    divergence *= max(1 - trend.df / (trend.chi2 + 1e-9), 0)
    whole = case.views[k]
    shown = trend_of(profile_of(whole.take(rows), _sizes(case.plotted[rows]), pooled=True))
    symptom = Symptom(
        HETEROSKEDASTICITY,
        evidence,
        divergence,
        _spread_effect(case, whole, shown or trend),
        remedies.for_spread(case, rows),
        view.name,
    )
    return symptom, ratio


def _sizes(errors: Floats) -> Floats:
    sizes = np.abs(winsorised(errors))
    sizes = np.minimum(sizes / (sizes.mean() + 1e-200), 6)
    return np.asarray(sizes / (sizes.mean() + 1e-200))


def _spread_effect(case: Case, view: View, trend: Trend) -> Fact:
    runs, measured = [trend.extreme(sign) for sign in (1, -1)], []
    if trend.degree == 0 and not view.is_factor:  # one bin, beside all on its larger side
        sign = 0 if trend.curve[trend.peak] > 0 else 1
        left = view.totals[: trend.peak].sum() > view.totals[trend.peak + 1 :].sum()
        runs[1 - sign] = (0, trend.peak - 1) if left else (trend.peak + 1, len(view.totals) - 1)
    for sign, run in zip((1, -1), runs, strict=True):
        by = sign * (np.abs(case.plotted) - np.abs(case.plotted).mean()) if view.is_factor else None
        region, inside = view.region(*run, by)
        measured.append((rms(case.plotted[inside & case.kept]), region))
    (wide, widest), (narrow, narrowest) = sorted(measured, key=lambda pair: -pair[0])
    way = None
    if trend.degree == 1 and widest.low is not None and narrowest.low is not None:
        way = "left to right" if widest.low > narrowest.low else "right to left"
    unit = case.residuals.unit
    return Fact(
        "spread", way=way, wide=wide, widest=widest, narrow=narrow, narrowest=narrowest, unit=unit
    )


def dispersion_symptom(case: Case, errors: Floats) -> Symptom:
    """For a model that states its spread."""
    variance = max(float(errors.var()), 1e-12)
    divergence = len(errors) * (variance - 1 - math.log(variance)) / 2
    sd = float(case.plotted[case.kept].std())
    remedy = Fact("wider_family", family=None) if sd > 1 else Fact("narrower_family")
    evidence = divergence if (sd > 1) == (variance > 1) else 0.0
    return Symptom(DISPERSION, evidence, divergence, Fact("dispersion", sd=sd), remedy)


def shape_symptom(case: Case, errors: Floats, rows: Ints, least: float) -> Symptom | None:
    """`errors` have had any curve and unequal spread taken out."""
    z = unit_scale(centred(errors))
    skew, tails = skew_and_tails(z)
    counts = np.bincount(rows_of(z), minlength=ROWS) + 1e-9
    deviance = 2 * float(counts @ np.log(counts / (len(z) * ROW_SHARES)))
    evidence = (
        float(max(chi2_evidence(skew**2 + tails**2, 2), chi2_evidence(deviance, ROWS - 3))) - 1
    )
    if evidence <= least:
        return None
    effect = _shape_effect(case.plotted[case.kept])
    remedy = remedies.for_shape(case, effect, rows)
    divergence = max((deviance - ROWS) / 2, evidence)
    return Symptom(NON_NORMALITY, evidence, divergence, effect, remedy, picture=_qq(case))


def piled_symptom(case: Case) -> Symptom | None:
    """An outcome that is often at one end of its range isn't normal about any mean."""
    y = case.fit.y
    if y is None or case.residuals.errors is not None:
        return None
    share, end = max((float(np.mean(y == end)), float(end)) for end in (y.max(), y.min()))
    if share < _PILED_SHARE:
        return None
    values, sizes = np.unique(y, return_counts=True)
    beside = sizes[1 if end == values[0] else -2] if len(values) > 1 else 0
    if share * len(y) < 1.5 * beside and len(values) > 2:
        return None
    effect = Fact("piled", share=share, value=end)
    remedy = remedies.for_piled(values, end)
    return Symptom(NON_NORMALITY, share * len(y), share * len(y), effect, remedy, picture=_qq(case))


def _shape_effect(resid: Floats) -> Fact:
    """The first description that is true of these residuals."""
    skew, tails = skew_and_tails(resid)
    low, lower, median, upper, high = np.quantile(resid, [0.025, 0.25, 0.5, 0.75, 0.975]).tolist()
    above, below = high - median, median - low
    lopsided = max(above, below) > 1.25 * min(above, below) and (above > below) == (skew > 0)
    if lopsided and (abs(skew) > 0.5 * abs(tails) or max(above, below) > 2 * min(above, below)):
        return Fact("skew", way="right" if above > below else "left", above=above, below=below)
    reach = 2.576 * (upper - lower) / 1.349
    far = float(np.mean(np.abs(resid - median) > reach))
    if tails > 0 and far > 0.015:
        return Fact("heavy_tails", share=far, reach=reach)
    middle = float(np.mean(np.abs(resid - resid.mean()) < 0.6745 * resid.std()))
    return Fact("flat", share=middle) if middle < 0.46 else Fact("lumpy")


def _qq(case: Case) -> Fact:
    ordered, n = np.sort(case.plotted), case.fit.n
    # Evenly along the normal axis, so that the tails keep their rows.
    edge = -ndtri(0.5 / n)
    ranks = np.searchsorted(ndtri((np.arange(n) + 0.5) / n), np.linspace(-edge, edge, _QQ_POINTS))
    ranks = np.arange(n) if n <= _QQ_POINTS else np.unique(ranks.clip(0, n - 1))
    return Fact(
        "qq", ranks=ranks, values=ordered[ranks], n=n, sd=rms(ordered), unit=case.residuals.unit
    )
