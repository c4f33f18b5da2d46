"""Read today's rows into the baseline's bins, and refuse those that can't be compared."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_autovi.compare import row_ids
from pytest_autovi.compare.document import Document, MadeFrom
from pytest_autovi.compare.periods import is_date
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scored import PERIOD, BoundedSample, Scored
from pytest_autovi.compare.table import LABELLED, WHOLE, Plan, Tally
from pytest_autovi.data.columns import FITTED
from pytest_autovi.errors import CannotCheck, exact_fit, too_few_rows
from pytest_autovi.facts import Fact
from pytest_autovi.findings import POINTS
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.wording import percent

MIN_ROWS = 8
# This much more of the labelled rows may lack a prediction than did in the baseline. In one bin,
# this many may, or else less than half.
_UNPREDICTED_MARGIN, _GATHERED_ROWS = 0.05, 5
_EXTREMES = 25


@dataclass(frozen=True)
class Reader:
    """Turns one batch into a `Today`."""

    stored: Document
    plan: Plan
    period: Any = None
    row_id: Any = None
    renamed: dict[str, str] | None = None  # today's names -> the baseline's
    keeps_sample: bool = False

    def __call__(self, fit: Fit) -> "CurrentSums":
        rows = Scored.of(fit, self.period, self.row_id).renamed(self.renamed or {})
        if self.period is None and self.plan.period and self.plan.period not in rows.columns:
            rows = rows.renamed(self._new_dates(rows))
        if len(rows):
            self.stored.made_from.require_like(MadeFrom.of(fit), "the baseline", "today's data")
        numeric = (v for v in self.stored.views if v.axis.bounds and v.name in rows.columns)
        predictions = self.stored.predictions if self.plan.keys and rows.ids is not None else None
        return CurrentSums(
            tally=Tally.of(self.plan, rows),
            name=fit.name,
            columns=frozenset(rows.columns),
            retyped=frozenset(
                v.name for v in numeric if v.axis.numbers(rows.columns[v.name]) is None
            ),
            has_outcome=fit.given is None or "y_true" in fit.given.numbers,
            crossed=sum(note.count for note in fit.notes if note.code == "crossed"),
            shown=_to_show(rows),
            sample=BoundedSample.of(rows) if self.keeps_sample else None,
            overlap=row_ids.overlap(rows, predictions) if predictions else None,
        )

    def _new_dates(self, rows: Scored) -> dict[str, str]:
        """Periods may come as an index, and later as a column, or the other way round."""
        known = {*self.stored.view_names, *self.stored.left_out}
        new = [name for name, v in rows.columns.items() if name not in known and is_date(v)]
        return {new[0]: str(self.plan.period)} if len(new) == 1 else {}


@dataclass(frozen=True, eq=False)
class CurrentSums:
    tally: Tally
    name: str
    columns: frozenset[str]  # those that every batch had
    retyped: frozenset[str]  # numbers in the baseline, and text now
    has_outcome: bool  # whether one was given, even if it is all missing
    crossed: int  # rows whose quantiles are out of order
    shown: Scored | None  # some of the first batch, for pictures
    sample: BoundedSample | None
    overlap: Scored | None  # the rows whose old predictions the baseline has

    def __add__(self, other: "CurrentSums") -> "CurrentSums":
        if not (self.tally.rows and other.tally.rows):
            return self if self.tally.rows else other
        return replace(
            self,
            tally=self.tally + other.tally,
            columns=self.columns & other.columns,
            retyped=self.retyped | other.retyped,
            has_outcome=self.has_outcome or other.has_outcome,
            crossed=self.crossed + other.crossed,
            sample=self.sample + other.sample if self.sample and other.sample else None,
            overlap=None
            if self.overlap is None or other.overlap is None
            else self.overlap + other.overlap,
        )

    def is_there(self, name: str) -> bool:
        return name in self.columns and name not in self.retyped

    def notes(self, stored: Document) -> list[Fact]:
        new = sorted(self.columns - {*stored.view_names, *stored.left_out, PERIOD})
        notes = [Fact("views_new", names=new)] if new else []
        notes += [Fact("crossed", count=self.crossed, rows=())] if self.crossed else []
        return notes + [Fact("text", text=note) for note in stored.notes]


def with_rows(today: CurrentSums | None, *, is_local: bool) -> CurrentSums:
    """Rows that were read on other machines stay there."""
    if today is None or not today.tally.rows:
        raise CannotCheck("Today's data is empty: there are no rows to compare with the baseline.")
    return today if is_local else replace(today, shown=None)


def require_errors(reference: Reference, tally: Tally, margin: float = _UNPREDICTED_MARGIN) -> None:
    """A model isn't excused the rows that it fails to predict."""
    stored, usual_square = reference.stored, float(reference.overall.mean(SQUARED))
    labelled, complete = int(tally.overall.column(LABELLED)), int(tally.overall.rows)
    usual = stored.rows_without_prediction / (stored.rows + stored.rows_without_prediction)
    most = usual + margin + 3 * math.sqrt(usual / min(max(labelled, 1), stored.rows))
    lacking = tally.by_bin.column(LABELLED) - tally.by_bin.rows
    gathered = (lacking >= _GATHERED_ROWS) & (lacking > tally.by_bin.rows)
    gathered[tally.plan.cells[FITTED]] = False
    too_many = labelled - complete > min(most, 0.9) * labelled
    if too_many or (gathered.any() and labelled - complete > 2 * usual * labelled):
        views = (name for name, cells in tally.plan.cells.items() if gathered[cells].any())
        where = f", and they gather in one part of {next(views)!r}" if gathered.any() else ""
        raise CannotCheck(
            f"Only {complete:,} of the {labelled:,} labelled rows have a prediction, against "
            f"{percent(1 - usual)} in the baseline{where}. Mend what makes the others missing."
        )
    if complete < MIN_ROWS:
        raise too_few_rows(complete, tally.rows - complete, MIN_ROWS)
    if tally.overall.mean(SQUARED, WHOLE) < 1e-12 * usual_square:
        raise exact_fit()


def _to_show(rows: Scored) -> Scored:
    if len(rows) <= POINTS:
        return rows
    far = np.argpartition(np.nan_to_num(np.abs(rows.y - rows.mu)), -_EXTREMES)[-_EXTREMES:]
    return rows.take(np.union1d(np.arange(0, len(rows), -(-len(rows) // POINTS)), far))
