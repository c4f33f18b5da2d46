"""What else a reader of a residual check should know, and when a pass would mean nothing."""

from dataclasses import replace

import numpy as np

from pytest_autovi.data.columns import MOST_ROWS_NAMED
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.faults import shape, spread
from pytest_autovi.faults.fault import CLEAR, Leftover
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.faults.search import search
from pytest_autovi.options import Options
from pytest_autovi.patterns import DEPENDENCE, NON_NORMALITY, SPREAD_AND_SHAPE, STRONG

FEW_ROWS, _FEW_EVENTS = 50, 20
_LONE_LEVERAGE = 0.9

_MENTION_ROWS, _MENTION_VIEWS = 2000, 12  # will do for patterns that are only mentioned
_FEW_EVENTS_RATIO = 10


def notes_on(lineup_rows: LineupRows, options: Options) -> list[Fact]:
    prepared, notes = lineup_rows.prepared, []
    fit, residuals, sample = prepared.fit, prepared.residuals, lineup_rows.sample
    if fit.rows.dropped:
        notes.append(Fact("dropped", count=fit.rows.dropped))
    if fit.n < FEW_ROWS:
        notes.append(Fact("few_rows", count=fit.n))
    elif residuals.rate_margin is not None or residuals.allowed >= SPREAD_AND_SHAPE:
        events = np.count_nonzero(prepared.measured[0])
        events = events if residuals.chance is None else min(events, fit.n - events)
        notes += [Fact("few_events", count=events)] if events < _FEW_EVENTS else []
    if not prepared.views[0].varies and NON_NORMALITY not in residuals.allowed and not fit.held_out:
        notes.append(Fact("only_shape"))
    leverage = sample.projection.leverage
    if not lineup_rows.is_sampled and (
        len(lineup_rows.lone_rows) or leverage.max() > _LONE_LEVERAGE
    ):
        lone = np.sort(np.r_[lineup_rows.lone_rows, sample.rows[leverage > _LONE_LEVERAGE]])
        notes.append(
            Fact("lone_rows", count=len(lone), rows=fit.rows.as_given(lone[:MOST_ROWS_NAMED]))
        )
    if fit.held_out and fit.family is None and fit.errors is None and fit.quantile is None:
        notes.append(Fact("no_family"))
        notes += _not_gated(lineup_rows) if residuals.chance is None else []
    if options.allow:
        widened = (
            residuals.allowed >= SPREAD_AND_SHAPE
            and not options.allow | fit.allow >= SPREAD_AND_SHAPE
        )
        notes.append(Fact("allowed", patterns=sorted(options.allow), mean_only=widened))
    return notes


def require_something_checked(prepared: PreparedFit, alpha: float) -> None:
    """Called on a pass, since a test with nothing to go on passes anything."""
    fit, allowed = prepared.fit, prepared.residuals.allowed
    tested = prepared.arrangement and DEPENDENCE not in allowed
    if not (prepared.views[0].varies or fit.held_out or tested) and allowed >= SPREAD_AND_SHAPE:
        raise CannotCheck(
            "There is nothing to check: the model is held only to its mean, which it fitted, and "
            "no view varies. Give columns to plot against in extra=."
        )
    if not fit.held_out or prepared.residuals.chance is not None or not allowed >= SPREAD_AND_SHAPE:
        return
    y = fit.outcome[prepared.kept]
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


def _not_gated(lineup_rows: LineupRows) -> list[Fact]:
    """A strong spread or shape shows as a clear skew or tails, so only then is it searched for."""
    prepared = lineup_rows.prepared
    if max(map(abs, shape.skew_and_tails(lineup_rows.real))) < CLEAR:
        return []
    strict = replace(prepared, views=prepared.views[:_MENTION_VIEWS])
    left = replace(Leftover.of(strict, _MENTION_ROWS), allowed=frozenset())
    return [
        Fact("not_gated", pattern=s.pattern, view=s.view, effect=s.effect)
        for s in search(left, [spread, shape], 2 * CLEAR).found
        if s.severity == STRONG
    ]
