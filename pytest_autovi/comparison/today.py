"""Read today's rows into the baseline's tables, and refuse those that can't be compared."""

import math
import operator
import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.baselines import tally as columns
from pytest_autovi.baselines.baseline import Baseline, scored
from pytest_autovi.baselines.document import Document
from pytest_autovi.baselines.layout import ALL_FEATURES, OUTCOME_ONLY, POSITION, Layout
from pytest_autovi.baselines.sample import PERIOD, Scored
from pytest_autovi.baselines.summary import metrics_of
from pytest_autovi.baselines.tally import Tally
from pytest_autovi.data.columns import FITTED
from pytest_autovi.errors import CannotCheck, choices, exact_fit, too_few_rows
from pytest_autovi.facts import Fact
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.partitions import Batches
from pytest_autovi.options import Options
from pytest_autovi.views.bins import BINS
from pytest_autovi.wording import percent

MIN_ROWS = 8

# This much more of the labelled rows may lack a prediction than did in the baseline. In one bin,
# this many may, or else less than half.
_UNPREDICTED_MARGIN, _GATHERED_ROWS = 0.05, 5

_RENAMES_TRIED = 2500  # pairs of a column that is gone and one that is new


@dataclass(frozen=True, eq=False)
class Today:
    stored: Document
    tally: Tally
    first: Scored | None  # the first batch, for pictures; None if the rows are on other machines
    notes: tuple[Fact, ...]

    @classmethod
    def of(
        cls, model: Any, X: Any, y: Any, stored: Document, options: Options, *, pair: bool
    ) -> "Today":
        for name in options.against or ():
            if name not in stored.view_names:
                raise CannotCheck(
                    f"The baseline has no view {name!r}. {choices(name, stored.view_names)}"
                )
        batches = Batches(model, X, y, options.family)
        first = batches.first()
        rows = scored(first) if first else None
        renamed = _renamed(stored, rows) if pair and rows else {}
        keys = tuple(pairing.key for pairing in stored.pairings) if pair else ()
        if rows and any(
            k not in (OUTCOME_ONLY, POSITION, ALL_FEATURES, *rows.columns) for k in keys
        ):
            keys += tuple([k for k in rows.columns if k not in stored.view_names][:10])
        tally = batches.fold(partial(_tally_of, Layout.like(stored, keys), renamed), operator.add)
        if tally is None or not tally.rows:
            raise CannotCheck(
                "Today's data is empty: there are no rows to compare with the baseline."
            )
        notes = [Fact("renamed", old=old, new=new) for old, new in renamed.items()]
        known = {*stored.view_names, *stored.left_out, *renamed.values(), PERIOD}
        if stored.format_version > 1 and (new := sorted(tally.columns - known)):
            notes.append(Fact("views_new", names=new))
        notes += [Fact("text", text=note) for note in Baseline(stored).notes]
        return cls(stored, tally, rows and _with_names(rows, renamed), tuple(notes))

    def is_there(self, view: int) -> bool:
        """Whether a view's column came in every batch, and is still of its type."""
        sums = self.tally.sums["inputs"][view, 0]
        return self.stored.view_names[view] in self.tally.columns and not sums[columns.TEXT]

    def require_errors(self) -> None:
        """A model isn't excused the rows that it fails to predict."""
        stored, tally = self.stored, self.tally
        if stored.errors is None:
            raise CannotCheck(
                "The baseline was made without labels, so it has no errors to compare."
            )
        if (
            stored.format_version == 1
            and stored.errors.overall.cvs["squared"][0] ** 2 > stored.rows / 4
        ):
            raise CannotCheck(
                "One wild row dominates this format 1 baseline, and would hide any change. Make it "
                "again: format 2 caps such rows."
            )
        labelled = int(tally.total("labelled"))
        usual = stored.rows_without_prediction / (stored.rows + stored.rows_without_prediction)
        most = (
            usual + _UNPREDICTED_MARGIN + 3 * math.sqrt(usual / min(max(labelled, 1), stored.rows))
        )
        lacking = np.reshape(tally.sums.get("unpredicted", np.zeros(BINS)), (-1, BINS))[1:]
        predicted = (
            tally.sums["errors"][1:, :, columns.ROWS] if tally.complete and len(lacking) else 0
        )
        gathered = ((lacking >= _GATHERED_ROWS) & (lacking > predicted)).any(axis=1)
        too_many = labelled - tally.complete > min(most, 0.9) * labelled
        if too_many or (gathered.any() and labelled - tally.complete > 2 * usual * labelled):
            where = (
                f", and they gather in one part of {stored.view_names[1 + gathered.argmax()]!r}"
                if gathered.any()
                else ""
            )
            raise CannotCheck(
                f"Only {tally.complete:,} of the {labelled:,} labelled rows have a "
                "prediction, against "
                f"{percent(1 - usual)} in the baseline{where}. Mend what makes the others missing."
            )
        if tally.complete < MIN_ROWS:
            raise too_few_rows(tally.complete, tally.rows - tally.complete, MIN_ROWS)
        if metrics_of(tally)["rmse"] < 1e-6 * math.sqrt(stored.errors.overall.losses["squared"][0]):
            raise exact_fit()


def document_at(baseline: Any) -> Document:
    if not isinstance(baseline, Baseline | str | os.PathLike):
        raise CannotCheck(
            f"baseline must be a Baseline or a path, not a {type(baseline).__name__}."
        )
    return (baseline if isinstance(baseline, Baseline) else Baseline.load(baseline)).document


def _tally_of(layout: Layout, renamed: dict[str, str], fit: Fit) -> Tally:
    return Tally.of(layout, _with_names(scored(fit), renamed), fit)


def _with_names(rows: Scored, renamed: dict[str, str]) -> Scored:
    old = {new: old for old, new in renamed.items()}
    return replace(
        rows, columns={old.get(name, name): column for name, column in rows.columns.items()}
    )


def _renamed(stored: Document, rows: Scored) -> dict[str, str]:
    """Old name -> new, where one new column, and no other, fills a lost view's bins as it did."""
    gone = [view for view in stored.views if view.name not in rows.columns]
    new = [
        name for name in rows.columns if name not in (*stored.view_names, *stored.left_out, FITTED)
    ]
    if len(gone) * len(new) > _RENAMES_TRIED:
        return {}
    found = {}
    for view in gone:
        matches = [name for name in new if view.axis.fills(rows.columns[name], view.inputs.rows)]
        if len(matches) == 1:
            found[view.name] = matches[0]
    return {old: name for old, name in found.items() if [*found.values()].count(name) == 1}
