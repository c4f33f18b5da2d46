"""What else a reader of a result should know."""

import numpy as np

from pytest_autovi.fits.fit import MEAN_ONLY
from pytest_autovi.lineup.case import Case
from pytest_autovi.lineup.diagnosis import CLEAR, other_symptoms
from pytest_autovi.lineup.severity import severity_of_divergence
from pytest_autovi.lineup.views import View
from pytest_autovi.options import DISPERSION, Options
from pytest_autovi.wording import counted, printable

_FEW_ROWS = 50
_FEW_EVENTS = 20

# Patterns that aren't gated are only mentioned, so a sample and the first views will do.
_MENTION_ROWS = 2000
_MENTION_VIEWS = 12


def dropped_note(dropped: int, why: str = "missing values") -> tuple[str, ...]:
    return (f"Dropped {counted(dropped, 'row')} with {why}.",) if dropped else ()


def few_rows_note(count: int, what: str = "rows", enough: int = _FEW_ROWS) -> tuple[str, ...]:
    note = f"Few {what} ({count}), so little power: only a gross fault would show."
    return (note,) if count < enough else ()


def notes_on(case: Case, options: Options) -> tuple[str, ...]:
    fit, origin = case.fit, case.fit.origin
    notes = [*origin.notes, *case.notes, *dropped_note(fit.rows.dropped)]
    events = int(min(fit.y.sum(), fit.n - fit.y.sum())) if origin.binary else fit.n
    notes += few_rows_note(fit.n) or few_rows_note(events, "events", _FEW_EVENTS)
    if origin.family is None and not origin.in_sample:
        notes.append("With no family, only bias and non-linearity can fail these predictions.")
        notes += [] if origin.binary else _not_gated(case)
    elif options.allow and not origin.binary:
        widened = case.allowed >= MEAN_ONLY and not options.allow >= MEAN_ONLY
        whole = DISPERSION in options.allow or origin.unit == "Pearson residual"
        also = " Spread and shape are tied in this family, so mainly its mean was checked."
        notes.append(f"Allowed: {', '.join(sorted(options.allow))}.{also * (widened and whole)}")
    return tuple(notes)


def _not_gated(case: Case) -> list[str]:
    rows = case.order[:: -(-case.fit.n // _MENTION_ROWS)]
    views = [
        View(v.name, v.variable, v.canvas_of(rows), v.x[rows], v.has_missing)
        for v in case.views[:_MENTION_VIEWS]
    ]
    errors = case.fit.resid[rows]
    found = other_symptoms(
        case.fit, errors - errors.mean(), views, frozenset(), np.ones(len(views))
    )
    return [
        f"Not gated: strong {s.pattern}{f' against {printable(s.view)}' * bool(s.view)} "
        f"({s.description})."
        for s in found
        if s.surprise > 2 * CLEAR and severity_of_divergence(s.divergence, len(rows)) == "strong"
    ]
