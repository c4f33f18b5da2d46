"""What is wrong, and where. The network has found that something is; this names it.

Patterns are peeled off in turn: the mean, then the spread, then the shape. So a curve isn't
reported again as the unequal spread and skew that it causes.
"""

import math
from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.fit import Fit, Symptom
from pytest_autovi.lineup import phrases
from pytest_autovi.lineup.severity import SURE, wrong_rate
from pytest_autovi.lineup.shape import shape_symptom
from pytest_autovi.lineup.trends import best_trend, surprise
from pytest_autovi.lineup.views import View
from pytest_autovi.options import BIAS, DISPERSION, HETEROSKEDASTICITY, NON_NORMALITY
from pytest_autovi.vision.reading import borrowed, unit_scale
from pytest_autovi.wording import number, percent

# The surprise at which a pattern stands on its own, before allowing for the number of views.
CLEAR = 4.0

# A pattern with less than this share of the strongest one's divergence may be its side effect.
SIDE_EFFECT = 0.15

_ROUNDS = 3  # trends of one kind that are looked for
_WINSOR = 4.0  # errors are clipped here while looking for trends, so that outliers make none


def diagnose(
    fit: Fit, views: list[View], allowed: frozenset[str], favour: Floats, known: list[Symptom]
) -> list[Symptom]:
    """At least one symptom, the strongest first.

    `favour` weighs the views for the first find; `known` were measured before the test.
    """
    clear = CLEAR + math.log(len(views))
    origin = fit.origin
    # Normal scores tame a long tail, but blur sparse counts, whose spread is fixed.
    errors = origin.pearson if origin.pearson is not None and origin.scale else fit.resid
    found, rest = _mean_symptoms(fit, errors, views, favour, clear, HETEROSKEDASTICITY in allowed)
    curved = any(s.surprise > clear for s in found)
    favour = np.ones(len(views)) if curved else favour
    if origin.family != "normal":
        found = _with_wrong_rate(found, fit, views)
    own = [s for s in known if s.surprise > CLEAR]
    if curved and own and np.mean(rest**2) - 1 < (np.mean(errors**2) - 1) / 2:
        own = []  # the wrong mean accounts for most of the extra variance
    if own:
        # Excess zeros explain the overdispersion that comes with them, so they lead.
        top = max(s.divergence for s in own)
        found += [
            replace(s, divergence=1.01 * top) if s.pattern == NON_NORMALITY else s for s in own
        ]
    elif origin.pearson is None or not curved:
        # Normal scores tie the spread to the mean: with a wrong mean, their shape says nothing.
        rest = rest if origin.pearson is None else fit.resid
        others = other_symptoms(fit, rest, views, allowed, favour)
        if curved and _strongest(others) > _strongest(found):
            # The curve is the lesser fault, and may have soaked up some of the greater.
            others = other_symptoms(fit, fit.resid - fit.resid.mean(), views, allowed, favour)
        found += known + others

    sure = [s for s in found if s.surprise > (CLEAR if s.view is None else clear)]
    if not sure:
        return [replace(max(found, key=lambda s: s.surprise), at_least="weak")]
    sure.sort(key=lambda s: -s.divergence)
    least = SIDE_EFFECT * sure[0].divergence
    return [s for s in sure if s.divergence >= least or (s.at_least != "weak" and not curved)]


def _strongest(symptoms: list[Symptom]) -> float:
    return max((s.divergence for s in symptoms), default=0.0)


def other_symptoms(
    fit: Fit, errors: Floats, views: list[View], allowed: frozenset[str], favour: Floats
) -> list[Symptom]:
    """Symptoms of spread and shape, in errors whose mean is right."""
    found = []
    plain = errors if fit.origin.unit == "residual" else None
    if fit.origin.scale and not fit.origin.binary and DISPERSION not in allowed:
        found.append(_dispersion(errors))
    if HETEROSKEDASTICITY not in allowed:
        spreads, errors = _spread_symptoms(errors, views, favour, plain is not None)
        found += spreads
        if NON_NORMALITY not in allowed:
            found.append(shape_symptom(errors, plain))
    return found


def _mean_symptoms(
    fit: Fit, errors: Floats, views: list[View], favour: Floats, clear: float, unequal: bool
) -> tuple[list[Symptom], Floats]:
    """Also gives the errors with those patterns taken out."""
    level = errors if fit.origin.pearson is None else fit.origin.pearson
    n, offset, variance = fit.n, float(level.mean()), float(level.var()) + 1e-200
    plain = fit.y - fit.fitted
    error = float(plain.mean())
    advice = "an intercept" if fit.origin.in_sample else phrases.RECALIBRATE
    text = f"predictions are {phrases.off_by(error)} on average"
    ratio = min(offset**2 / variance, 1e12)
    # An intercept makes the plain errors average zero, whatever the weighted ones do.
    fitted_away = fit.origin.in_sample and n * error**2 < 4 * plain.var()
    evidence = -1 if fitted_away else surprise(n * ratio, 1)
    found = [Symptom(BIAS, evidence, n * math.log1p(ratio) / 2, text, advice)]
    errors = errors - errors.mean()
    for turn in range(_ROUNDS):
        z = unit_scale(errors)
        if not unequal and fit.origin.pearson is None:
            z = z.clip(-_WINSOR, _WINSOR)
        squares = z * z
        sums = [view.sums(z) for view in views]
        large = float(squares @ squares / (squares.sum() + 1e-200)) / 4
        noise = [_sum_variance(v, s, squares) + large for v, s in zip(views, sums, strict=True)]
        trend = best_trend(views, sums, noise, favour)
        if trend is None or (turn and trend.surprise <= clear):
            break
        trend = replace(trend, curve=trend.smoother @ trend.view.means(errors))
        gain = trend.reliable * n * math.log1p(trend.chi2 / n) / 2
        pattern, text, advice = phrases.mean_trend(trend, fit)
        # With a curve gone, what the fit did to make up for it shows as slopes in other views.
        made_up = turn and trend.degree == 1 and fit.origin.in_sample and trend.view.name in fit.X
        if not made_up and all(s.view != trend.view.name for s in found):
            found.append(Symptom(pattern, trend.surprise, gain, text, advice, trend.view.name))
        if trend.surprise <= clear:
            break
        errors, favour = errors - trend.at_rows(), np.ones(len(views))
    return found, errors


def _sum_variance(view: View, sums: Floats, squares: Floats) -> Floats:
    """The variance of each column's sum, from the spread within it and its neighbours."""
    totals = view.canvas.totals
    within = (view.sums(squares) - sums**2 / np.maximum(totals, 1)).clip(0)
    df = np.maximum(totals - 1, 0)
    overall = within.sum() / df.sum() if df.sum() > 8 else squares.mean()
    local = (4 * borrowed(within, totals) + 8 * overall) / (4 * borrowed(df, totals) + 8)
    return np.asarray(totals * local + 1e-12)


def _spread_symptoms(
    errors: Floats, views: list[View], favour: Floats, plain: bool
) -> tuple[list[Symptom], Floats]:
    found: list[Symptom] = []
    clear = CLEAR + math.log(len(views))
    sd = float(np.abs(errors).mean()) * math.sqrt(math.pi / 2) if plain else None
    for turn in range(_ROUNDS):
        size = np.abs(errors)
        size = np.minimum(size / (size.mean() + 1e-200), 1.5 * _WINSOR)
        size /= size.mean() + 1e-200
        noise = [view.canvas.totals * (size.var() + 1e-12) for view in views]
        trend = best_trend(views, [view.sums(size - 1) for view in views], noise, favour)
        if trend is None or (turn and trend.surprise <= clear):
            break
        # A fitted spread can dip towards zero at an end, where the data's own doesn't.
        totals = trend.view.canvas.totals
        local = (borrowed(trend.view.sums(size), totals) + 1) / (totals + 1)
        ratio = np.maximum(1 + trend.curve, local / 2)
        log_ratio = np.log(ratio)
        gain = trend.reliable * float(totals @ (log_ratio - totals @ log_ratio / len(size)) ** 2)
        if all(s.view != trend.view.name for s in found):
            text = phrases.spread_trend(trend, ratio, sd)
            advice = "weights (WLS), a transformed outcome, or cov_type='HC3'"
            advice = advice if plain else "other weights, or another family"
            found.append(
                Symptom(HETEROSKEDASTICITY, trend.surprise, gain, text, advice, trend.view.name)
            )
        if trend.surprise <= clear:
            break
        errors, favour = errors / ratio[trend.view.canvas.columns], np.ones(len(views))
    return found, errors


def _dispersion(z: Floats) -> Symptom:
    variance = max(float(z.var()), 1e-12)
    divergence = len(z) * (variance - 1 - math.log(variance)) / 2
    kind = "overdispersion" if variance > 1 else "underdispersion"
    text = f"{kind}: the spread is {number(math.sqrt(variance), 2)}x what the model says"
    return Symptom(DISPERSION, divergence, divergence, text, "a family with a spread of its own")


def _with_wrong_rate(found: list[Symptom], fit: Fit, views: list[View]) -> list[Symptom]:
    """For counts, shares and amounts: raise the severity where the mean is off by a large share."""
    y, mu = fit.y, fit.fitted
    if y.min() < 0 or mu.min() < 0 or not mu.any():
        return found
    weights = 1 if fit.origin.weights is None else fit.origin.weights
    mostly_ones = (fit.origin.binary or fit.origin.family == "binomial") and mu.mean() > 0.5
    expected, excess = weights * (1 - mu if mostly_ones else mu), weights * (y - mu)
    squares = excess * excess
    # Where events are rare and none came, the residuals alone would understate their own noise.
    per_unit = squares.sum() / (np.abs(expected).sum() + 1e-200)
    # A trend that is clear in itself needs less proof that it is large.
    lead = max(found, key=lambda s: s.surprise)
    sure, runs = SURE - (lead.surprise > CLEAR / 2), []
    for view in views:
        total = view.sums(expected)
        noise = per_unit * total
        if not fit.origin.binary:
            noise = np.maximum(view.sums(squares), noise / 2)
        if run := wrong_rate(
            view.canvas.totals,
            total,
            view.sums(excess),
            noise,
            ordered=not view.is_factor,
            sure=sure,
        ):
            runs.append((run, view))
    if not runs:
        return found
    (z, first, last, severity), view = max(runs, key=lambda pair: pair[0][0])
    inside = (view.canvas.columns >= first) & (view.canvas.columns <= last)
    seen, said = (np.average(v[inside], weights=(weights * inside)[inside]) for v in (y, mu))
    where = "overall" if inside.all() else view.where(first, last)
    rate = (
        f"the mean is {number(seen)} against a predicted {number(said)} "
        f"({percent(abs(seen / max(said, 1e-200) - 1))} {'higher' if seen > said else 'lower'}) "
        f"{where}"
    )
    text = rate if lead.view is None else f"{lead.description}; {rate}"
    raised = replace(lead, description=text, at_least=severity, surprise=max(lead.surprise, z**2))
    return [raised if s is lead else s for s in found]
