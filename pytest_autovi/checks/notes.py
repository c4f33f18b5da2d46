"""What else a reader of a residual check should know, and when a pass would mean nothing."""

from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import centred
from pytest_autovi.checks.lineups import Lineups
from pytest_autovi.detectors.moments import GEARY
from pytest_autovi.diagnosis.case import MOST_ROWS_NAMED, Case
from pytest_autovi.diagnosis.diagnose import spread_and_shape
from pytest_autovi.diagnosis.trends import CLEAR
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.lineup.severity import severity_of_divergence
from pytest_autovi.options import Options
from pytest_autovi.patterns import DEPENDENCE, NON_NORMALITY, SPREAD_AND_SHAPE, STRONG
from pytest_autovi.views.order import even_sample

FEW_ROWS, _FEW_EVENTS = 50, 20
_LONE_LEVERAGE = 0.9

# Patterns that aren't gated are only mentioned, so a sample and the first views will do. A strong
# one moves Geary's ratio by this much, or the skewness by this, so nothing else is looked into.
_MENTION_ROWS, _MENTION_VIEWS = 2000, 12
_MENTION_GEARY, _MENTION_SKEW = 0.04, 0.7

_FEW_EVENTS_RATIO = 10


def notes_on(lineups: Lineups, options: Options) -> list[Fact]:
    case, notes = lineups.case, []
    fit, residuals, sample = case.fit, case.residuals, lineups.sample
    if fit.rows.dropped:
        notes.append(Fact("dropped", count=fit.rows.dropped))
    if fit.n < FEW_ROWS:
        notes.append(Fact("few_rows", count=fit.n))
    elif residuals.rate_margin is not None or residuals.allowed >= SPREAD_AND_SHAPE:
        events = np.count_nonzero(case.measured[0])
        events = events if residuals.chance is None else min(events, fit.n - events)
        notes += [Fact("few_events", count=events)] if events < _FEW_EVENTS else []
    if not case.views[0].varies and NON_NORMALITY not in residuals.allowed and not fit.held_out:
        notes.append(Fact("only_shape"))
    leverage = sample.projection.leverage
    if not lineups.is_sampled and (len(lineups.lone_rows) or leverage.max() > _LONE_LEVERAGE):
        lone = np.sort(np.r_[lineups.lone_rows, sample.rows[leverage > _LONE_LEVERAGE]])
        notes.append(
            Fact("lone_rows", count=len(lone), rows=fit.rows.as_given(lone[:MOST_ROWS_NAMED]))
        )
    if fit.held_out and fit.family is None and fit.errors is None and fit.quantile is None:
        notes.append(Fact("no_family"))
        notes += _not_gated(lineups) if residuals.chance is None else []
    if options.allow:
        widened = (
            residuals.allowed >= SPREAD_AND_SHAPE
            and not options.allow | fit.allow >= SPREAD_AND_SHAPE
        )
        notes.append(Fact("allowed", patterns=sorted(options.allow), mean_only=widened))
    return notes


def require_something_checked(case: Case, alpha: float) -> None:
    """Called on a pass, since a test with nothing to go on passes anything."""
    fit, allowed = case.fit, case.residuals.allowed
    tested = case.arrangement and DEPENDENCE not in allowed
    if not (case.views[0].varies or fit.held_out or tested) and allowed >= SPREAD_AND_SHAPE:
        raise CannotCheck(
            "There is nothing to check: the model is held only to its mean, which it fitted, and "
            "no view varies. Give columns to plot against in extra=."
        )
    if not fit.held_out or case.residuals.chance is not None or not allowed >= SPREAD_AND_SHAPE:
        return
    y = fit.outcome[case.kept]
    events = np.flatnonzero(y)
    if 0 < len(events) < _FEW_EVENTS < fit.n / 2 and y.min() >= 0:
        # By Markov's inequality, true means are exceeded k times over at most one time in k.
        most = _FEW_EVENTS_RATIO if len(events) > 2 else max(1 / alpha, _FEW_EVENTS_RATIO)
        if y.sum() > most * fit.fitted.sum():
            [largest] = fit.rows.as_given(np.argsort(fit.outcome)[-1:])
            raise CannotCheck(
                f"Only {len(events)} outcomes aren't 0, too few to test, yet they total "
                f"{y.sum():.3g} against a predicted {fit.fitted.sum():.3g}. Look at the row at "
                f"position {largest}, or give more rows."
            )


def _not_gated(lineups: Lineups) -> list[Fact]:
    case = lineups.case
    rows = even_sample(case.order, _MENTION_ROWS)
    errors = centred(lineups.z[rows])
    variance = float(errors @ errors) / len(rows) + 1e-200
    geary, skew = (
        np.abs(errors).mean() / variance**0.5,
        errors**2 @ errors / len(rows) / variance**1.5,
    )
    if abs(geary - GEARY) < _MENTION_GEARY and abs(skew) < _MENTION_SKEW:
        return []
    views = case.views[:_MENTION_VIEWS]
    strict = replace(case, residuals=replace(case.residuals, allowed=frozenset()), views=views)
    sampled = [view.take(rows) for view in views]
    found, _ = spread_and_shape(strict, errors, sampled, rows, 2 * CLEAR)
    return [
        Fact("not_gated", pattern=s.pattern, view=s.view, effect=s.effect)
        for s in found
        if severity_of_divergence(s.divergence, len(rows)) == STRONG
    ]
