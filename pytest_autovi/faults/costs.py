"""What a fault does to the model's use: its errors, its coefficients and its intervals."""

import math

import numpy as np

from pytest_autovi.arrays import Floats, Ints, centred, rms
from pytest_autovi.data.columns import FITTED
from pytest_autovi.faults.fault import Symptom
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.findings import Cost
from pytest_autovi.fits.estimates import Estimates, columns_of_coefficient
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import (
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    NON_NORMALITY,
    OUTLIERS,
)
from pytest_autovi.views.arrangement import Arrangement

Z_95 = 1.96
_ALL_ROWS = 20_000  # past this, standard errors are compared on the rows that were searched
_FITTED_ALONE = 0.99  # a row of more leverage has no error to leave out


def cost_of(symptom: Symptom, prepared: PreparedFit) -> Cost | None:
    pattern, has_coefficients = symptom.pattern, prepared.fit.regression is not None
    if symptom.cost or symptom.searched is None:
        return symptom.cost
    if symptom.lacks is not None:
        return _of_the_mean(symptom, symptom.searched, symptom.lacks, prepared)
    if len(symptom.about):
        return _of_rows(prepared, np.asarray(symptom.about))
    if symptom.effect.code == "serial" and not has_coefficients:
        share, lag = 1 - math.sqrt(1 - symptom.effect.correlation**2), symptom.effect.lag
        text = "using the error at lag {lag} would take about {share:%} off the one-step RMSE"
        return Cost("mean", text, share=share, lag=lag)
    if pattern == DEPENDENCE or (pattern in (HETEROSKEDASTICITY, DISPERSION) and has_coefficients):
        rows = symptom.searched if prepared.fit.n > _ALL_ROWS else np.arange(prepared.fit.n)
        return _of_standard_errors(prepared, rows, clustered=pattern == DEPENDENCE)
    if pattern in (HETEROSKEDASTICITY, DISPERSION, NON_NORMALITY, OUTLIERS):
        return _of_intervals(prepared, symptom)
    return None


def _of_the_mean(symptom: Symptom, rows: Ints, lacks: Floats, prepared: PreparedFit) -> Cost:
    """Out of sample is by leaving out each row in turn."""
    fit, moved = prepared.fit, None
    if fit.regression:
        estimates = Estimates.of(fit, rows)
        before = estimates if len(rows) == fit.n else estimates.refitted()
        after = estimates.refitted(lacks)
        errors, leverage = [before.resid, after.resid], [before.leverage, after.leverage]
        # The coefficients of the faulty columns themselves change their meaning.
        own = set(symptom.views)
        others = [k for k in before.slopes if not own & columns_of_coefficient(before.names[k])]
        if FITTED not in own:
            moved = _most_moved(before, after.values - before.values, others)
    else:
        observed, predicted, measure = prepared.measured
        is_plain = measure in ("error", "rate", "residual") and (
            fit.held_out or fit.unit == "residual"
        )
        plain = (observed - predicted if is_plain else prepared.errors)[rows]
        design = Design(np.column_stack([np.ones(len(rows)), lacks]))
        errors, leverage = (
            [plain, design.solve(plain)[1]],
            [0 * plain, design.projection().leverage],
        )
    weights = (np.maximum(*leverage) < _FITTED_ALONE) * (
        1.0 if fit.weights is None else fit.weights[rows]
    )
    old, new = (
        weights @ (e / (1 - h).clip(1e-6)) ** 2 for e, h in zip(errors, leverage, strict=True)
    )
    share = max(1 - math.sqrt(new / old), 0) if old else 0.0
    unit = prepared.residuals.unit
    what = "the RMSE" if fit.regression or is_plain else f"the root mean square {unit}"
    text = f"mending it would take {'{share:%}' if share > 0.001 else 'next to nothing'} off {what}"
    text += ", judged out of sample"
    if moved:
        text += ", and move the coefficient of {term:name} from {before:n} to about {after:n}"
    return Cost("mean", text, share=share, **moved or {})


def _of_rows(prepared: PreparedFit, rows: Ints) -> Cost:
    fit, them = prepared.fit, "it" if len(rows) == 1 else "them"
    rest = np.delete(np.arange(fit.n), rows)
    if fit.regression:
        estimates = Estimates.of(fit, rest)
        change = estimates.refitted().values - estimates.values
        if moved := _most_moved(estimates, change, estimates.slopes or [0]):
            return moved_by_rows(them, moved)
    resid = fit.outcome - fit.fitted
    text = f"without {them}, the RMSE goes from {{before:n}} to {{after:n}}"
    return Cost("rows", text, before=rms(resid), after=rms(resid[rest]))


def moved_by_rows(them: str, moved: dict[str, object]) -> Cost:
    text = f"without {them}, the coefficient of {{term:name}} goes from {{before:n}} to {{after:n}}"
    return Cost("rows", text + " (its standard error is {error:2})", **moved)


def _most_moved(estimates: Estimates, change: Floats, among: list[int]) -> dict[str, object] | None:
    """In standard errors."""
    stated = estimates.stated_errors() * math.sqrt(len(estimates.rows) / estimates.fit.n)
    if not (among := [k for k in among if k < len(stated) and stated[k] > 0]):
        return None
    k = max(among, key=lambda k: abs(change[k]) / stated[k])
    return movement(estimates, k, float(change[k]), float(stated[k]))


def movement(estimates: Estimates, k: int, change: float, error: float) -> dict[str, object]:
    term = estimates.names[k]
    before = float(estimates.design.coefficients[term])
    return {"term": term, "before": before, "after": before + change, "error": error}


def clusters_of(arrangement: Arrangement, rows: Ints) -> list[Ints]:
    """Blocks of time and space grow with the rows, and so does their number."""
    return arrangement.take(rows).clusterings(max(round(len(rows) ** 0.55), 4))


def cluster_sums(scores: Floats, clusters: Ints | None) -> Floats:
    """Of scores (rows, coefficients). Without clusters, each row is its own."""
    if clusters is None:
        return scores
    return np.column_stack([np.bincount(clusters, column) for column in scores.T])


def _of_standard_errors(prepared: PreparedFit, rows: Ints, *, clustered: bool) -> Cost | None:
    fit = prepared.fit
    if fit.regression:
        estimates = Estimates.of(fit, rows)
        places = list(range(len(estimates.values))) if clustered else estimates.slopes or [0]
        names, stated = [estimates.names[k] for k in places], estimates.stated_errors()[places]
        scores = estimates.scores(places)
    else:
        scores = centred(prepared.errors[rows])[:, None]
        names, stated = [""], np.sqrt(np.square(scores).sum(axis=0))
    ways = clusters_of(prepared.arrangement, rows) if clustered else [None]
    if not ways or not (stated > 0).any():
        return None
    robust = np.max([np.square(cluster_sums(scores, way)).sum(axis=0) for way in ways], 0) ** 0.5
    factors = np.where(stated > 0, robust + 1e-300, 1) / np.where(stated > 0, stated, 1)
    k = int(np.abs(np.log(factors)).argmax())
    return wrong_error(names[k], float(factors[k]), clustered=clustered, is_worst=len(names) > 1)


def wrong_error(term: str, factor: float, *, clustered: bool, is_worst: bool = False) -> Cost:
    kind = "clustered" if clustered else "robust"
    if not term:
        text = "a mean of these errors has {factor:2}x the standard error of independent rows"
    else:
        text = f"a {kind} standard error of {{term:name}} is {{factor:2}}x the one that is stated"
    text += "; no other is off by more" if is_worst else ""
    return Cost("standard_error", text, term=term or None, factor=factor)


def _of_intervals(prepared: PreparedFit, symptom: Symptom) -> Cost:
    resid, widest = prepared.plotted, symptom.effect.data.get("widest")
    z, place = resid / (prepared.residuals.scale or rms(resid)), ""
    if symptom.inside is not None:
        z, place = z[symptom.inside], " {region:where}"
    below, above = float(np.mean(z < -Z_95)), float(np.mean(z > Z_95))
    text = (
        f"a 95% prediction interval covers {{covered:.1%}} of outcomes{place}: {{below:.1%}} lie "
        "below it and {above:.1%} above, where 2.5% should"
    )
    covered = 1 - below - above
    return Cost("coverage", text, covered=covered, below=below, above=above, region=widest)
